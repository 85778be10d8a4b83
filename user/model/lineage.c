#include "model/lineage.h"

#include "base/text.h"

void lineage_deinit(struct lineage *lineage)
{
	vec_free(&lineage->successions);
	map_deinit(&lineage->stored);
	arena_deinit(&lineage->arena);
}

void lineage_add(struct lineage *lineage, const char *signature, const char *former)
{
	map_put(&lineage->stored, signature, strlen(signature), lineage);
	if (former)
		vec_push(&lineage->successions, { arena_strdup(&lineage->arena, former),
						  arena_strdup(&lineage->arena, signature) });
}

static int by_former(const void *a, const void *b)
{
	return strcmp(((const struct succession *)a)->former,
		      ((const struct succession *)b)->former);
}

void lineage_finish(struct lineage *lineage)
{
	size_t heirs = 0;

	vec_sort(&lineage->successions, by_former);
	vec_for_each(each, &lineage->successions) {
		bool shared =
			(each > lineage->successions.items && !by_former(each - 1, each)) ||
			(each < vec_last(&lineage->successions) && !by_former(each, each + 1));

		each->is_heir = !shared &&
				map_get(&lineage->stored, each->former, strlen(each->former)) &&
				heirs++ < MAX_LISTED_SIGNATURES;
	}
	if (heirs > MAX_LISTED_SIGNATURES)
		notice("%zu groups from before an upgrade are not joined with their new "
		       "signatures: "
		       "the limit is %d",
		       heirs - MAX_LISTED_SIGNATURES, MAX_LISTED_SIGNATURES);
	lineage->finished = true;
}

bool signature_has_prefix(const char *signature, const char *prefix)
{
	const char *dash = strchr(signature, '-');

	return starts_with(prefix[0] == 'v' || !dash ? signature : dash + 1, prefix);
}

void lineage_related(const struct lineage *lineage, const char *prefix, string_vec *signatures)
{
	AUTO_MAP listed = {};

	vec_for_each(each, &lineage->successions) {
		bool old = signature_has_prefix(each->former, prefix);
		bool new = signature_has_prefix(each->signature, prefix);
		const char *other = old ? each->signature : each->former;

		if (old == new || (new && !each->is_heir) || map_get(&listed, other, strlen(other)))
			continue;
		if (signatures->count == MAX_LISTED_SIGNATURES) {
			notice("%s matches the former signatures of over %d groups, and the rest "
			       "are "
			       "left out; give more of it",
			       prefix, MAX_LISTED_SIGNATURES);
			return;
		}
		map_put(&listed, other, strlen(other), &listed);
		vec_push(signatures, other);
	}
}
