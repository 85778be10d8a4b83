#include "model/event.h"

static const char **copy_strings(const char **strings, size_t count, struct arena *arena)
{
	const char **copy = arena_alloc(arena, count * sizeof(*strings));

	for (size_t i = 0; i < count; i++)
		copy[i] = arena_strdup(arena, strings[i]);
	return copy;
}

struct event event_copy(const struct event *event, struct arena *arena)
{
	struct event copy = *event;

	copy.provider = arena_strdup(arena, event->provider);
	copy.name = arena_strdup(arena, event->name);
	copy.path = arena_strdup(arena, event->path);
	copy.detail = arena_strdup(arena, event->detail);
	copy.args = arena_copy(arena, event->args, event->arg_count * sizeof(*event->args));
	for (struct probe_arg *arg = copy.args; arg < copy.args + copy.arg_count; arg++) {
		arg->name = arena_strdup(arena, arg->name);
		arg->text = arg->text ? arena_copy(arena, arg->text, arg->size) : NULL;
	}
	copy.strings = copy_strings(event->strings, event->string_count, arena);
	copy.sender.exe = arena_strdup(arena, event->sender.exe);
	copy.sender.cgroup = arena_strdup(arena, event->sender.cgroup);
	if (event->sender.argc)
		copy.sender.argv = copy_strings(event->sender.argv, event->sender.argc, arena);
	return copy;
}

const char *event_type_name(enum event_type type)
{
	static const char *const names[EVENT_TYPES] = {
		"ready", "probe",  "armed", "disarmed", "fork",
		"exec",	 "signal", "exit",  "lost",	"summary",
	};

	return names[type];
}

double probe_arg_float(const struct probe_arg *arg)
{
	union {
		uint64_t bits;
		double wide;
		float narrow;
	} value = { arg->bits };

	return arg->type == VALUE_FLOAT ? value.narrow : value.wide;
}

void kept_events_add(kept_event_vec *events, const struct event *event)
{
	struct kept_event *kept = vec_add(events);

	kept->event = event_copy(event, &kept->arena);
}

void kept_events_drop_oldest(kept_event_vec *events, size_t count)
{
	for (size_t i = 0; i < count; i++)
		arena_deinit(&events->items[i].arena);
	vec_erase(events, 0, count);
}

void kept_events_deinit(kept_event_vec *events)
{
	kept_events_drop_oldest(events, events->count);
	vec_free(events);
}

int event_compare_time(const void *a, const void *b)
{
	return COMPARE(((const struct event *)a)->time, ((const struct event *)b)->time);
}

struct sender events_sender(const event_vec *events, int signal, uint64_t time)
{
	for (size_t i = events->count; i--;) {
		const struct event *event = &events->items[i];

		if (event->type == EVENT_SIGNAL && event->signal == signal && !event->ignored &&
		    event->time <= time)
			return event->sender;
	}
	return (struct sender){};
}
