/* Copies parts of one profile into another, each part once: the base of merging and splitting. */
#pragma once
#include "profile/profile.h"

struct copier;

struct copier *copier_new(const struct profile *source);
void copier_free(struct copier *copier);
DEFINE_DROP(copier)

/* Where copies go from now on. This takes constant time, so one copier can fill many profiles. */
void copier_set_target(struct copier *copier, struct profile *target);

/* Time, period, types and comments, into a target that has none. */
void copy_header(struct copier *copier);
/* Each takes an id in the source and returns the id in the target. */
uint32_t copy_string(struct copier *copier, uint32_t id);
uint32_t copy_function(struct copier *copier, uint32_t id);
uint32_t copy_mapping(struct copier *copier, uint32_t id); /* Takes PROFILE_NO_MAPPING too. */
uint32_t copy_stack(struct copier *copier, uint32_t id);
uint32_t copy_label_set(struct copier *copier, uint32_t id);
/* The target must have the source's types. */
void copy_sample(struct copier *copier, uint32_t id);
