#pragma once
#include "binary/binary.h"

void naming_free(struct naming *naming);
void naming_trim(struct naming *naming);
