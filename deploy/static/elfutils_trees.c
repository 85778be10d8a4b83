/*
 * The static libelf and libdw of elfutils 0.192, which Debian 13 has, call five functions that were
 * left out of both archives. Each takes a structure that begins with the root of a tsearch() tree.
 * This is linked last and from an archive, so that it serves only where they are missing.
 */
#include <search.h>
#include <stdlib.h>

void eu_search_tree_init(void **root);
void eu_search_tree_fini(void **root, void (*release)(void *item));
void *eu_tsearch(const void *item, void **root, comparison_fn_t order);
void *eu_tfind(const void *item, void **root, comparison_fn_t order);
void *eu_tdelete(const void *item, void **root, comparison_fn_t order);

void eu_search_tree_init(void **root)
{
	*root = NULL;
}

void eu_search_tree_fini(void **root, void (*release)(void *item))
{
	tdestroy(*root, release);
	eu_search_tree_init(root);
}

void *eu_tsearch(const void *item, void **root, comparison_fn_t order)
{
	return tsearch(item, root, order);
}

void *eu_tfind(const void *item, void **root, comparison_fn_t order)
{
	return tfind(item, root, order);
}

void *eu_tdelete(const void *item, void **root, comparison_fn_t order)
{
	return tdelete(item, root, order);
}
