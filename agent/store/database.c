#include "store/database.h"

#include <fcntl.h>
#include <inttypes.h>
#include <pthread.h>
#include <sqlite3.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/cleanup.h"
#include "base/dynamic.h"
#include "base/file.h"

#define APPLICATION_ID 0x7769636b /* "wick" */
#define BUSY_TIMEOUT_MS 2000

#define SQLITE_FUNCTIONS(F)         \
	F(sqlite3_, open_v2)        \
	F(sqlite3_, close_v2)       \
	F(sqlite3_, db_config)      \
	F(sqlite3_, db_readonly)    \
	F(sqlite3_, file_control)   \
	F(sqlite3_, busy_timeout)   \
	F(sqlite3_, system_errno)   \
	F(sqlite3_, get_autocommit) \
	F(sqlite3_, prepare_v2)     \
	F(sqlite3_, bind_int64)     \
	F(sqlite3_, bind_text)      \
	F(sqlite3_, bind_blob64)    \
	F(sqlite3_, step)           \
	F(sqlite3_, column_int64)   \
	F(sqlite3_, column_text)    \
	F(sqlite3_, column_blob)    \
	F(sqlite3_, column_bytes)   \
	F(sqlite3_, finalize)

static struct {
	SQLITE_FUNCTIONS(DYNAMIC_POINTER)
} sqlite;
static int library_err;

/* docs/history.md describes these. Blobs come last, so that reading the rest does not touch them.
 */
static const char *const schema[] = {
	"CREATE TABLE blocks (id INTEGER PRIMARY KEY, type TEXT, level INT, rank INT,"
	" start_ns INT, end_ns INT, bytes INT, header BLOB)",
	"CREATE TABLE slices (id INTEGER PRIMARY KEY, start_ns INT, end_ns INT,"
	" labels BLOB, samples BLOB, parts BLOB)",
	"CREATE TABLE clock (id INTEGER PRIMARY KEY, wall_ns INT, doubted_ns INT, held_ns INT)",
};

static void open_library(void)
{
	static const char *const symbols[] = { SQLITE_FUNCTIONS(DYNAMIC_SYMBOL) };
	const struct dynamic_library library = {
		.files = (const char *const[]){ "libsqlite3.so.0", NULL },
		.package = "libsqlite3-0",
		.purpose = "use the local history",
		.symbols = symbols,
		.nr_symbols = ARRAY_LEN(symbols),
	};
	library_err = dynamic_open(&library, &sqlite) ? -ELIBACC : 0;
}

static int errno_of(const struct database *database, int code)
{
	int cause = database->handle ? sqlite.system_errno(database->handle) : 0;
	switch (code & 0xff) {
	case SQLITE_FULL:
		return ENOSPC;
	case SQLITE_BUSY:
	case SQLITE_LOCKED:
	case SQLITE_PROTOCOL:
		return EBUSY;
	case SQLITE_NOMEM:
		return ENOMEM;
	case SQLITE_TOOBIG:
		return EFBIG;
	case SQLITE_READONLY:
	case SQLITE_PERM:
		return EACCES;
	case SQLITE_CORRUPT:
	case SQLITE_NOTADB:
	case SQLITE_CONSTRAINT:
	case SQLITE_ERROR: /* Our statements are sound, so the tables are not. */
		return EBADMSG;
	default:
		return cause && cause != EBADMSG ? cause : EIO;
	}
}

static void check(struct database *database, int code)
{
	if (code != SQLITE_OK && code != SQLITE_DONE && code != SQLITE_ROW && !database->err)
		database->err = -errno_of(database, code);
}

static int bind_parameter(sqlite3_stmt *statement, int place, const struct parameter *parameter)
{
	if (parameter->kind == PARAMETER_NUMBER)
		return sqlite.bind_int64(statement, place, parameter->number);
	if (parameter->kind == PARAMETER_TEXT)
		return sqlite.bind_text(statement, place, parameter->bytes, -1, SQLITE_TRANSIENT);
	return sqlite.bind_blob64(statement, place, parameter->bytes, parameter->number,
				  SQLITE_TRANSIENT);
}

struct rows database_select(struct database *database, const char *sql,
			    const struct parameter *parameters)
{
	struct rows rows = { database };
	if (!database->err)
		check(database,
		      sqlite.prepare_v2(database->handle, sql, -1, &rows.statement, NULL));
	for (int i = 0; !database->err && parameters && parameters[i].kind; i++)
		check(database, bind_parameter(rows.statement, i + 1, &parameters[i]));
	return rows;
}

bool rows_next(struct rows *rows)
{
	if (rows->database->err)
		return false;
	int code = sqlite.step(rows->statement);
	check(rows->database, code);
	return code == SQLITE_ROW;
}

int64_t rows_number(const struct rows *rows, int column)
{
	return sqlite.column_int64(rows->statement, column);
}

const char *rows_text(const struct rows *rows, int column)
{
	const char *text = (const char *)sqlite.column_text(rows->statement, column);
	return text ? text : "";
}

struct cursor rows_bytes(const struct rows *rows, int column)
{
	const void *bytes = sqlite.column_blob(rows->statement, column);
	return cursor_over(bytes, bytes ? sqlite.column_bytes(rows->statement, column) : 0);
}

void rows_drop(struct rows *rows)
{
	if (rows->statement)
		sqlite.finalize(MOVE(rows->statement));
}

int database_run(struct database *database, const char *sql, const struct parameter *parameters)
{
	CLEANUP(rows_drop) struct rows rows = database_select(database, sql, parameters);
	while (rows_next(&rows))
		continue;
	return database->err;
}

int64_t database_number(struct database *database, const char *sql,
			const struct parameter *parameters)
{
	CLEANUP(rows_drop) struct rows rows = database_select(database, sql, parameters);
	return rows_next(&rows) ? rows_number(&rows, 0) : 0;
}

int database_finish(struct database *database, int err)
{
	if (!err)
		err = database_run(database, "COMMIT", NULL);
	database->err = 0;
	if (!sqlite.get_autocommit(database->handle))
		database_run(database, "ROLLBACK", NULL);
	database->err = 0;
	return err;
}

static void connect_to(struct database *database, const char *options, int flags)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, open_library);
	database->err = library_err;
	if (database->err)
		return;
	CLEANUP(buffer_drop) struct buffer uri = { 0 };
	buffer_append_text(&uri, "file:");
	for (const char *at = database->path; *at; at++)
		buffer_format(&uri, "%%%02x", (unsigned char)*at);
	buffer_append_text(&uri, options);
	check(database, sqlite.open_v2(uri.data, &database->handle,
				       flags | SQLITE_OPEN_URI | SQLITE_OPEN_NOMUTEX, NULL));
	if (database->err)
		return;
	/* Root may read a file that another user wrote, so nothing in it may run. */
	sqlite.db_config(database->handle, SQLITE_DBCONFIG_ENABLE_VIEW, 0, NULL);
	sqlite.db_config(database->handle, SQLITE_DBCONFIG_ENABLE_TRIGGER, 0, NULL);
	sqlite.db_config(database->handle, SQLITE_DBCONFIG_TRUSTED_SCHEMA, 0, NULL);
	/* A reader that cannot write the folder needs the log and its index to stay. */
	sqlite.file_control(database->handle, "main", SQLITE_FCNTL_PERSIST_WAL, &(int){ 1 });
	sqlite.busy_timeout(database->handle, BUSY_TIMEOUT_MS);
	/* With this, a file that is shorter than its head says is read as far as it goes. */
	if (flags == SQLITE_OPEN_READONLY)
		sqlite.db_config(database->handle, SQLITE_DBCONFIG_WRITABLE_SCHEMA, 1, NULL);
	database_run(database, "PRAGMA cache_size = -128", NULL);
	database_run(database, "PRAGMA cell_size_check = ON", NULL);
	database_run(database, "PRAGMA temp_store = MEMORY", NULL);
}

/* Leaves `version` 0 for a file that has no tables yet. */
static void check_version(struct database *database)
{
	database_run(database, "BEGIN", NULL);
	int64_t application = database_number(database, "PRAGMA application_id", NULL);
	database->version = database_number(database, "PRAGMA user_version", NULL);
	bool is_new = !application && !database->version &&
		      !database_number(database, "SELECT count(*) FROM sqlite_master", NULL);
	if (database_run(database, "COMMIT", NULL) || is_new)
		return;
	if (application != APPLICATION_ID || database->version < 1)
		database->err = -EBADMSG;
	else if (database->version > HISTORY_VERSION)
		database->err = -EPROTO;
}

int database_open_to_read(const char *data_dir, struct database *out)
{
	*out = (struct database){ .path = must_format("%s/" HISTORY_FILE, data_dir) };
	struct stat info;
	if (stat(out->path, &info))
		return out->err = -errno;
	if (!S_ISREG(info.st_mode))
		return out->err = -EBADMSG;
	/* With no log it is a copy, which nobody writes, maybe in a folder where none can be made.
	 */
	CLEANUP(memory_drop) char *log = must_format("%s-wal", out->path);
	bool is_copy = access(log, F_OK) && errno == ENOENT;
	connect_to(out, is_copy ? "?immutable=1" : "", SQLITE_OPEN_READONLY);
	check_version(out);
	if (!out->err && !out->version)
		out->err = -ENOENT;
	return out->err;
}

void database_open_to_salvage(char *path, struct database *out)
{
	*out = (struct database){ 0 };
	out->path = path;
	connect_to(out, "?immutable=1", SQLITE_OPEN_READONLY);
}

void database_set(struct database *database, const char *pragma, uint64_t value)
{
	CLEANUP(memory_drop) char *sql = must_format("PRAGMA %s = %" PRIu64, pragma, value);
	database_run(database, sql, NULL);
}

static void create_tables(struct database *database)
{
	database_run(database, "BEGIN IMMEDIATE", NULL);
	for (size_t i = 0; i < ARRAY_LEN(schema); i++)
		database_run(database, schema[i], NULL);
	database_set(database, "application_id", APPLICATION_ID);
	database_set(database, "user_version", HISTORY_VERSION);
	database_run(database, "COMMIT", NULL);
}

/* SQLite would let everyone read it. Its other files get the mode of this one. */
static int create_file(const char *data_dir, const char *path)
{
	CLEANUP(memory_drop) char *folder = must_format("%s/" HISTORY_FOLDER, data_dir);
	int err = file_make_dirs(folder, 0750);
	/* Not open(): closing any descriptor of the file would drop this process's locks on it. */
	if (!err && mknod(path, S_IFREG | 0640, 0) && errno != EEXIST && errno != EPERM)
		err = -errno;
	return err;
}

int database_open_to_write(const char *data_dir, unsigned page_size, struct database *out)
{
	*out = (struct database){ .path = must_format("%s/" HISTORY_FILE, data_dir),
				  .writes = true };
	out->err = create_file(data_dir, out->path);
	if (!out->err)
		connect_to(out, "", SQLITE_OPEN_READWRITE | SQLITE_OPEN_CREATE);
	if (!out->err && sqlite.db_readonly(out->handle, "main"))
		out->err = -EACCES;
	if (!out->err)
		check_version(out);
	if (!out->version) {
		database_set(out, "page_size", page_size);
		database_run(out, "PRAGMA auto_vacuum = INCREMENTAL", NULL);
	}
	database_run(out, "PRAGMA journal_mode = WAL", NULL);
	/* A power cut may then cost the last windows, but never the file. */
	database_run(out, "PRAGMA synchronous = NORMAL", NULL);
	/* Debian's default, which would write each removed block once more, as zeros. */
	database_run(out, "PRAGMA secure_delete = OFF", NULL);
	if (!out->version)
		create_tables(out);
	/* From here on the only waits would be for readers, and the writer waits for none. */
	if (!out->err)
		sqlite.busy_timeout(out->handle, 20);
	return out->err;
}

void database_drop(struct database *database)
{
	if (database->handle)
		sqlite.close_v2(database->handle);
	free(database->path);
	*database = (struct database){ 0 };
}

static const char *remedy_for(const struct database *database, int err)
{
	if (err == -EFBIG && database->writes)
		return "raise --history-size";
	if (err == -EBUSY)
		return database->writes ? "end the program that has it open" : "try again";
	if (database->writes)
		return "make room there, or give another --data-dir";
	return err == -EACCES ? "use sudo, or join the group that owns it"
			      : "check --data-dir and its disk";
}

int database_explain(const struct database *database, int err, struct buffer *problem)
{
	const char *path = database->path;
	if (err == -ELIBACC)
		buffer_format(problem,
			      "the history needs SQLite; install the package libsqlite3-0");
	else if (err == -ECANCELED)
		buffer_format(problem, "the query was cancelled");
	else if (err == -EPROTO)
		buffer_format(
			problem,
			"%s has format version %" PRId64
			" and this wick knows version %d; upgrade wick, or give another --data-dir",
			path, database->version, HISTORY_VERSION);
	else if (err == -EBADMSG)
		buffer_format(
			problem,
			"%s is damaged, or is not wick's; the agent saves what it can when it next starts",
			path);
	else if (err == -ENOENT && !database->writes)
		buffer_format(problem,
			      "there is no history in %s; start `wick agent` with no backend or "
			      "with --history, or give the --data-dir that it has",
			      path);
	else if (err)
		buffer_format(problem, "cannot %s %s: %s; %s",
			      database->writes ? "write to" : "read", path, strerror(-err),
			      remedy_for(database, err));
	return err;
}
