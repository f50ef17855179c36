#include "store/scan.h"

#define IN_RANGE "FROM blocks WHERE type = ?1 AND end_ns > ?2 AND start_ns < ?3"

int store_open(const char *data_dir, struct store **ret, struct buffer *problem)
{
	CLEANUP(store_drop) struct store *store = NEW(struct store);
	int err = database_open_to_read(data_dir, &store->database);
	if (err)
		return database_explain(&store->database, err, problem);
	*ret = MOVE(store);
	return 0;
}

void store_free(struct store *store)
{
	if (store)
		database_drop(&store->database);
	free(store);
}

static uint64_t since_of(const struct scan *scan)
{
	return MIN(scan->query->since_ns, scan->until_ns);
}

static struct rows select_in_range(const struct scan *scan, const char *sql)
{
	return database_select(scan->database, sql,
			       PARAMETERS(TEXT(scan->query->type), NUMBER(since_of(scan)),
					  NUMBER(scan->until_ns)));
}

static bool holds_a_middle(const struct scan *scan)
{
	CLEANUP(rows_drop)
	struct rows rows = select_in_range(
		scan, "SELECT 1 FROM (SELECT id AS block " IN_RANGE ") CROSS JOIN slices"
		      " WHERE id BETWEEN block * 65536 AND block * 65536 + 65535"
		      " AND start_ns + (end_ns - start_ns) / 2 BETWEEN ?2 AND ?3 - 1 LIMIT 1");
	bool found = rows_next(&rows);
	/* The walk meets the damage again, and steps over it. */
	if (scan->database->err == -EBADMSG) {
		scan->database->err = 0;
		return true;
	}
	return found;
}

void scan_begin(struct scan *out, struct store *store, const struct store_query *query)
{
	*out = (struct scan){ &store->database, query,
			      query->until_ns ? MIN(query->until_ns, INT64_MAX) : INT64_MAX };
	database_run(out->database, "BEGIN", NULL);
	CLEANUP(rows_drop)
	struct rows rows = select_in_range(out, "SELECT header " IN_RANGE " ORDER BY end_ns DESC");
	while (!out->header && rows_next(&rows))
		out->header = header_decode(rows_bytes(&rows, 0));
	out->takes_touching = out->header && !holds_a_middle(out);
}

int scan_end(struct scan *scan, int err, struct buffer *problem)
{
	profile_free(MOVE(scan->header));
	err = err ? err : scan->database->err;
	/* There is nothing to commit, and after damage SQLite would refuse to. */
	database_finish(scan->database, -ECANCELED);
	return problem->len ? err : database_explain(scan->database, err, problem);
}

int scan_column(const struct scan *scan, const struct block_reader *block, unsigned type)
{
	return profile_find_type(block->header, profile_sample_type(scan->header, type));
}

bool stored_slice_is_wanted(const struct stored_slice *slice)
{
	VEC_EACH(group, &slice->groups)
		if (group->is_wanted)
			return true;
	return false;
}

static bool is_in_range(const struct scan *scan, const struct span *span)
{
	uint64_t middle = span->start_ns + (span->end_ns - span->start_ns) / 2;
	return scan->takes_touching || (middle >= since_of(scan) && middle < scan->until_ns);
}

/* @name as the level spells it, or NULL if the level has that label. */
static const char *dropped_at(int64_t level, const char *name)
{
	const char *const *dropped = levels[CLAMP(level, 0, NR_LEVELS - 1)].dropped;
	while (*dropped && strcmp(*dropped, name) != 0)
		dropped++;
	return *dropped;
}

bool store_label_is_lasting(const char *name)
{
	return !dropped_at(NR_LEVELS - 1, name);
}

static const char *find_dropped(const struct selector *selector, int64_t level)
{
	const char *name, *dropped = NULL;
	for (size_t i = 0; !dropped && (name = selector_label(selector, i)); i++)
		dropped = dropped_at(level, name);
	return dropped;
}

static void cover(struct scan *scan, const struct span *span, int64_t level)
{
	struct store_coverage *coverage = &scan->coverage;
	coverage->start_ns =
		coverage->windows ? MIN(coverage->start_ns, span->start_ns) : span->start_ns;
	coverage->end_ns = MAX(coverage->end_ns, span->end_ns);
	coverage->profiled_ns += span->profiled_ns;
	coverage->coarsest_ns = MAX(coverage->coarsest_ns, span->end_ns - span->start_ns);
	coverage->windows += span->windows;
	coverage->lost_samples += span->lost_samples;
	if (!coverage->dropped_label)
		coverage->dropped_label = find_dropped(scan->query->selector, level);
	if (!coverage->dropped_label)
		coverage->dropped_label = find_dropped(scan->query->excluded, level);
}

static int walk_block(struct scan *scan, struct block_reader *block, int64_t level,
		      const struct visitor *visitor)
{
	const struct store_query *query = scan->query;
	while (block_reader_next(block)) {
		if (query->is_cancelled && query->is_cancelled(query->context))
			return -ECANCELED;
		if (!is_in_range(scan, &block->slice.span))
			continue;
		VEC_EACH(group, &block->slice.groups)
			group->is_wanted = selector_matches(query->selector, &group->labels) &&
					   !(query->excluded &&
					     selector_matches(query->excluded, &group->labels));
		if (visitor->reads_samples && stored_slice_is_wanted(&block->slice) &&
		    !block_reader_read_samples(block))
			continue;
		cover(scan, &block->slice.span, level);
		int err = visitor->visit(visitor->context, block);
		if (err)
			return err;
	}
	return 0;
}

int scan_walk(struct scan *scan, const struct visitor *visitor)
{
	scan->coverage = (struct store_coverage){ 0 };
	CLEANUP(rows_drop)
	struct rows rows = select_in_range(scan, "SELECT id, header, level " IN_RANGE
						 " ORDER BY start_ns, id");
	while (rows_next(&rows)) {
		CLEANUP(block_reader_drop) struct block_reader block;
		block_reader_open(&block, scan->database, rows_number(&rows, 0),
				  rows_bytes(&rows, 1), since_of(scan), scan->until_ns);
		int err = walk_block(scan, &block, rows_number(&rows, 2), visitor);
		scan->coverage.damaged_slices += block.damaged_slices;
		if (visitor->leave_block)
			visitor->leave_block(visitor->context);
		if (err)
			return err;
	}
	return scan->database->err;
}
