#include "render/output.h"

#include "base/file.h"
#include "base/user_output.h"
#include "model/records_json.h"
#include "render/crash_text.h"
#include "render/stacks_text.h"

int output_open(struct output *output, const struct output_options *options, struct error *error)
{
	int fd = options->path ? file_create_private(options->path) : options->default_fd;

	if (fd < 0) {
		error_set_errno(error, -fd, "cannot write to %s", options->path);
		error_hint(error,
			   "give -o a file in a directory that exists and that you may write to");
		return fd;
	}
	*output = (struct output){
		.fd = fd,
		.owns_fd = options->path,
		.json = options->json,
		.crashes_only = options->crashes_only,
		.timeline.brief = options->brief,
		.name = options->path
				?: fd == STDOUT_FILENO ? "standard output"
						       : "standard error",
		.page = { .colour = page_wants_colour(fd), .verbose = options->verbose },
	};
	return 0;
}

void output_close(struct output *output)
{
	if (output->owns_fd)
		close_fd(&output->fd);
	timeline_text_deinit(&output->timeline);
	strbuf_deinit(&output->page.text);
}

void output_event(struct output *output, const struct event *event)
{
	/* A program needs `ready`, for the schema and to know that the watch has begun. */
	if (output->crashes_only && event->type != EVENT_SUMMARY &&
	    !(output->json && event->type == EVENT_READY))
		return;
	if (output->json)
		event_to_json(&output->page.text, event);
	else
		timeline_text_add(&output->timeline, &output->page, event);
}

void output_crash(struct output *output, const struct report *report)
{
	bool amid_events = output->timeline.last.count;

	if (output->json) {
		report_to_json(&output->page.text, report);
		return;
	}
	if (report->snapshot->trigger == TRIGGER_LIVE)
		return stacks_text(&output->page, report);
	timeline_text_settle(&output->timeline, &output->page, UINT64_MAX);
	strbuf_puts(&output->page.text, amid_events ? "\n" : "");
	crash_text(&output->page, report);
	strbuf_puts(&output->page.text, amid_events || output->crashes_only ? "\n" : "");
}

int output_flush(struct output *output, uint64_t now, struct error *error)
{
	struct strbuf *text = &output->page.text;
	int result;

	timeline_text_settle(&output->timeline, &output->page, now);
	result = user_output_write(output->fd, output->name, text->data, text->size, error);
	text->size = 0;
	return result;
}
