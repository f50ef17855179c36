/*
 * The history's SQLite file. The first failure sticks: later statements do nothing and yield no
 * rows, so a caller may run several and check once.
 */
#pragma once
#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/cursor.h"

#define HISTORY_FOLDER "history"
#define HISTORY_FILE HISTORY_FOLDER "/profiles.db"
#define HISTORY_VERSION 1

/* A slice's id is its block's id times this, plus its place in the block. */
#define SLICES_PER_BLOCK 65536
#define OF_BLOCK "id BETWEEN ?1 * 65536 AND ?1 * 65536 + 65535"

struct database {
	struct sqlite3 *handle;
	char *path;
	int err; /* -EBADMSG: damaged. -EPROTO: of a newer version. */
	int64_t version;
	bool writes;
};

struct rows {
	struct database *database;
	struct sqlite3_stmt *statement;
};

/* Both return `err`, and need database_drop() either way. @page_size is for a new file. */
int database_open_to_read(const char *data_dir, struct database *out);
int database_open_to_write(const char *data_dir, unsigned page_size, struct database *out);
/* Takes @path. It reads the file whatever its head says. */
void database_open_to_salvage(char *path, struct database *out);
void database_drop(struct database *database);
/* Appends the cause of @err and its remedy, and returns @err. */
int database_explain(const struct database *database, int err, struct buffer *problem);

/* A parameter of a statement, which the statement copies. */
struct parameter {
	enum {
		PARAMETER_END,
		PARAMETER_NUMBER,
		PARAMETER_TEXT,
		PARAMETER_BYTES
	} kind;
	int64_t number;
	const void *bytes;
};

#define NUMBER(value) { PARAMETER_NUMBER, (int64_t)(value) }
#define TEXT(text) { PARAMETER_TEXT, 0, (text) }
#define BYTES(buffer) { PARAMETER_BYTES, (int64_t)(buffer)->len, (buffer)->data }
#define PARAMETERS(...) ((const struct parameter[]){ __VA_ARGS__, { PARAMETER_END } })

/* @parameters may be NULL. */
struct rows database_select(struct database *database, const char *sql,
			    const struct parameter *parameters);
int database_run(struct database *database, const char *sql, const struct parameter *parameters);
void database_set(struct database *database, const char *pragma, uint64_t value);
/* The first column of the first row, or 0. */
int64_t database_number(struct database *database, const char *sql,
			const struct parameter *parameters);
/* Commits, or rolls back after a failure or with an @err. Returns the failure and forgets it. */
int database_finish(struct database *database, int err);

bool rows_next(struct rows *rows);
int64_t rows_number(const struct rows *rows, int column);
/* Both are valid until the next row. */
const char *rows_text(const struct rows *rows, int column);
struct cursor rows_bytes(const struct rows *rows, int column);
void rows_drop(struct rows *rows);
