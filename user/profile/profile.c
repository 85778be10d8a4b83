#include "profile/profile.h"

#include <inttypes.h>

#include "base/text.h"

#define MAX_MODULE_NOTES 8

#define MARK(name)                                               \
	{                                                        \
		.count = 1, .frames = { { .function = (name) } } \
	}

static const struct place cut_short_mark = MARK("[cut short]");
static const struct place guessed_mark = MARK("[guessed]");

void profile_deinit(struct profile *profile)
{
	map_deinit(&profile->stacks);
	vec_free(&profile->notes);
	arena_deinit(&profile->arena);
}

bool place_is_mark(const struct place *place)
{
	return place == &cut_short_mark || place == &guessed_mark;
}

void profile_add(struct profile *profile, const char *thread, const struct named_stack *stack,
		 uint64_t samples)
{
	AUTO_VEC VEC(const void *) key = {};
	bool guessed = false;
	uint64_t *count;

	vec_push(&key, thread);
	vec_for_each(frame, &stack->frames) {
		if (frame->guessed)
			vec_push(&key, &guessed_mark);
		vec_push(&key, frame->place);
		guessed |= frame->guessed;
	}
	if (stack->cut_short)
		vec_push(&key, &cut_short_mark);
	count = map_get(&profile->stacks, key.items, key.count * sizeof(*key.items));
	if (!count) {
		count = arena_alloc(&profile->arena, sizeof(*count));
		map_put(&profile->stacks, key.items, key.count * sizeof(*key.items), count);
	}
	*count += samples;
	profile->samples += samples;
	profile->cut_short += stack->cut_short ? samples : 0;
	profile->guessed += guessed && !stack->cut_short ? samples : 0;
}

struct counted_stack profile_stack_of(const struct map_entry *entry)
{
	return (struct counted_stack){ (const void *)entry->key,
				       entry->key_size / sizeof(void *) - 1,
				       *(const uint64_t *)entry->value };
}

void profile_summary(const struct profile *profile, struct strbuf *out)
{
	uint64_t complete = profile->samples - profile->cut_short - profile->guessed;
	/* Rounded down, so that 100% means all. */
	uint64_t per_mille = complete * 1000 / MAX(profile->samples, 1);

	strbuf_printf(out, "%" PRIu64 " %ssample%s in ", profile->samples,
		      profile->wall ? "wall-clock " : "", plural(profile->samples));
	text_duration(out, profile->duration);
	strbuf_printf(out, " at %u Hz, %" PRIu64 " lost", profile->frequency,
		      profile->lost_samples);
	if (profile->samples)
		strbuf_printf(out, ", %" PRIu64 ".%" PRIu64 "%% of stacks complete", per_mille / 10,
			      per_mille % 10);
}

static const char *note_of(const struct code_module *module, struct arena *arena)
{
	if (module->problem)
		return arena_printf(arena, "%s, so its frames have no names", module->problem);
	return arena_printf(arena, "%s %s, so names or lines may be missing", module->path,
			    module->flaw);
}

static void note_modules(const struct profile *profile, struct arena *arena, string_vec *notes)
{
	AUTO_MAP problems = {};

	map_for_each(entry, &profile->stacks) {
		struct counted_stack counted = profile_stack_of(entry);

		for (size_t i = 0; i < counted.depth; i++) {
			const struct code_module *module = counted.stack->places[i]->module;

			if (!module || (!module->problem && !module->flaw) ||
			    map_get(&problems, KEY(module->path)))
				continue;
			map_put(&problems, KEY(module->path), (void *)module);
			if (problems.count <= MAX_MODULE_NOTES)
				vec_push(notes, note_of(module, arena));
		}
	}
	if (problems.count > MAX_MODULE_NOTES)
		vec_push(notes, arena_printf(arena, "the same goes for %zu more",
					     problems.count - MAX_MODULE_NOTES));
}

void profile_notes(const struct profile *profile, struct arena *arena, string_vec *notes)
{
	if (!profile->samples && !profile->lost_samples)
		vec_push(notes,
			 profile->wall
				 ? "the target had no thread at a sample: profile it for longer, "
				   "or with a higher -F"
				 : "the target was never on a CPU at a sample. If it is waiting or "
				   "stuck, see where with: faulttrace stacks, or faulttrace "
				   "profile --wall. If it was only brief, give a higher -F");
	if (profile->lost_samples)
		vec_push(notes, arena_printf(arena,
					     "lost %" PRIu64 " sample%s to a full buffer: give a "
					     "larger --buffer or a lower -F",
					     profile->lost_samples, plural(profile->lost_samples)));
	if (profile->lost_mappings)
		vec_push(notes,
			 arena_printf(arena,
				      "lost %" PRIu64 " record%s of forks, execs and mappings: "
				      "some frames may have no name, or a wrong one",
				      profile->lost_mappings, plural(profile->lost_mappings)));
	note_modules(profile, arena, notes);
	vec_for_each(note, &profile->notes)
		vec_push(notes, *note);
}
