#include "view/flame.h"

#include <string.h>

#include "base/text.h"

struct node_key {
	uint32_t parent, name, kind;
};

/* A node's id is that of its key, and is larger than its parent's. */
struct tree {
	const struct profile *profile;
	struct intern keys;
	VEC(struct mass) masses;
};

static const struct node_key *key_of(const struct tree *tree, uint32_t node)
{
	return intern_bytes(&tree->keys, node);
}

static uint32_t descend(struct tree *tree, struct node_key key, struct mass mass)
{
	uint32_t node = intern_add(&tree->keys, &key, sizeof(key));
	if (node == tree->masses.len)
		vec_push(&tree->masses, { 0 });
	mass_add(&tree->masses.items[node], mass);
	return node;
}

static enum box_kind kind_of(const struct profile *profile, const struct location *location)
{
	if (text_starts_with(profile_mapped_file(profile, location), RUNTIME_MAPPING_PREFIX))
		return BOX_RUNTIME;
	return profile_is_kernel(profile, location) ? BOX_KERNEL : BOX_NATIVE;
}

static const struct node_key root_key = { UINT32_MAX, 0, BOX_GROUP };

static void add_sample(struct tree *tree, struct sample sample, struct mass mass, bool by_process)
{
	const struct profile *profile = tree->profile;
	uint32_t node = descend(tree, root_key, mass), name;
	const char *comm = by_process ? profile_label(profile, sample.label_set, LABEL_COMM) : "";
	if (*comm && intern_find(&profile->strings, comm, strlen(comm), &name))
		node = descend(tree, (struct node_key){ node, name, BOX_GROUP }, mass);
	size_t len;
	const uint32_t *stack = profile_stack(profile, sample.stack, &len);
	while (len--) {
		const struct location *location = profile_location(profile, stack[len]);
		enum box_kind kind = kind_of(profile, location);
		for (size_t i = location->nr_lines; i--;) {
			name = profile_function(profile, location->lines[i].function)->name;
			node = descend(tree, (struct node_key){ node, name, kind }, mass);
		}
	}
}

static int compare_nodes(const void *left, const void *right, void *context)
{
	const struct tree *tree = context;
	const struct node_key *a = key_of(tree, *(const uint32_t *)left),
			      *b = key_of(tree, *(const uint32_t *)right);
	return COMPARE(a->parent, b->parent) ?:
	       strcmp(profile_string(tree->profile, a->name), profile_string(tree->profile, b->name)) ?: COMPARE(a->kind, b->kind);
}

static struct flame lay_out(struct tree *tree, double least_share)
{
	const struct mass *masses = tree->masses.items;
	CLEANUP(vec_drop) VEC(uint32_t) shown = { 0 };
	vec_reserve(&shown, 1);
	for (uint32_t node = 1; node < tree->masses.len; node++)
		if ((double)masses[node].value >= least_share * (double)masses[0].value)
			vec_push(&shown, node);
	qsort_r(shown.items, shown.len, sizeof(*shown.items), compare_nodes, tree);

	struct flame flame = { .nr_levels = 1 };
	vec_push(&flame.boxes, { "all", BOX_GROUP, .mass = masses[0] });
	CLEANUP(memory_drop) uint32_t *box_of = must_calloc(tree->masses.len, sizeof(*box_of));
	uint32_t last_parent = UINT32_MAX;
	int64_t next = 0;
	VEC_EACH(node, &shown) {
		const struct node_key *key = key_of(tree, *node);
		struct flame_box parent = flame.boxes.items[box_of[key->parent]];
		if (key->parent != last_parent)
			next = parent.start;
		last_parent = key->parent;
		box_of[*node] = flame.boxes.len;
		vec_push(&flame.boxes, { profile_string(tree->profile, key->name), key->kind,
					 parent.depth + 1, next, masses[*node] });
		next = saturating_sum(next, masses[*node].value);
		flame.nr_levels = MAX(flame.nr_levels, parent.depth + 2);
	}
	return flame;
}

struct flame flame_of(const struct profile *profile, double least_share, bool by_process)
{
	struct tree tree = { profile };
	struct noise_model model = noise_model_of(profile);
	descend(&tree, root_key, (struct mass){ 0 });
	for (uint32_t id = 0; id < profile_nr_samples(profile); id++) {
		struct mass mass = mass_of_sample(&model, id);
		if (mass.value > 0)
			add_sample(&tree, profile_sample(profile, id), mass, by_process);
	}
	struct flame flame = lay_out(&tree, least_share);
	intern_drop(&tree.keys);
	vec_free(&tree.masses);
	return flame;
}

void flame_drop(struct flame *flame)
{
	vec_free(&flame->boxes);
}
