#include "store/crash_codec.h"

#define MAX_SIGNAL 127
#define MAX_VARIABLES 1024
#define VERSION_1_REGISTERS 19
#define VERSION_1_PAGE_SIZE 4096

static void check(struct archive *a, bool holds)
{
	a->in.failed |= !a->out && !holds;
}

/* Their count, a bit for each that is known, and their values: all in the architecture's order. */
static void archive_registers(struct archive *a, struct registers *regs)
{
	const struct arch *arch = a->context;
	size_t count =
		a->version_1 ? VERSION_1_REGISTERS : archive_number(a, arch->register_count, 64);
	uint64_t known = 0;

	for (size_t i = 0; i < arch->register_count; i++)
		known |= (uint64_t)register_known(regs, arch->registers[i].reg) << i;
	ARCHIVE(a, known);
	for (size_t i = 0; i < count; i++) {
		enum reg reg = i < arch->register_count ? arch->registers[i].reg : REGISTER_NONE;
		uint64_t value =
			archive_number(a, reg == REGISTER_NONE ? 0 : regs->value[reg], UINT64_MAX);

		if (!a->out && reg != REGISTER_NONE) {
			regs->value[reg] = value;
			regs->known |= (known >> i & 1) << reg;
		}
	}
}

static void archive_fault(struct archive *a, struct fault *fault)
{
	ARCHIVE(a, fault->time);
	ARCHIVE_MAX(a, fault->signal, MAX_SIGNAL);
	ARCHIVE(a, fault->code);
	ARCHIVE(a, fault->address);
	ARCHIVE(a, fault->syscall);
	ARCHIVE(a, fault->audit_arch);
	ARCHIVE(a, fault->trap);
	ARCHIVE(a, fault->error_code);
	ARCHIVE(a, fault->moved_stack);
	ARCHIVE(a, fault->recovered_before);
	archive_registers(a, &fault->regs);
	archive_parts(a, NULL, fault);
}

static void sender_details(struct archive *a, void *object)
{
	struct sender *sender = object;

	ARCHIVE(a, sender->code);
	ARCHIVE(a, sender->has_uid);
	ARCHIVE(a, sender->uid);
	archive_optional_string(a, &sender->exe);
	archive_optional_string(a, &sender->cgroup);
	ARCHIVE_ARRAY(a, sender->argv, sender->argc, SIZE_MAX, archive_string);
	ARCHIVE(a, sender->argv_truncated);
}

static void archive_sender(struct archive *a, struct sender *sender)
{
	static const struct archive_part parts[] = { { 1, sender_details }, {} };

	ARCHIVE(a, sender->known);
	ARCHIVE(a, sender->pid);
	archive_name(a, sender->comm, sizeof(sender->comm));
	archive_parts(a, parts, sender);
}

static void archive_arg(struct archive *a, struct probe_arg *arg)
{
	ARCHIVE_MAX(a, arg->type, VALUE_TYPES - 1);
	ARCHIVE(a, arg->known);
	ARCHIVE(a, arg->truncated);
	ARCHIVE(a, arg->bits);
	archive_optional_string(a, &arg->name);
	archive_bytes(a, &arg->text, &arg->size);
	check(a, arg->type != VALUE_STRING || !arg->known || arg->text);
}

static void archive_event(struct archive *a, struct event *event)
{
	ARCHIVE_MAX(a, event->type, EVENT_EXIT);
	ARCHIVE(a, event->time);
	ARCHIVE(a, event->pid);
	ARCHIVE(a, event->tid);
	archive_name(a, event->comm, sizeof(event->comm));
	archive_optional_string(a, &event->provider);
	archive_optional_string(a, &event->name);
	ARCHIVE_ARRAY(a, event->args, event->arg_count, FT_MAX_ARGS, archive_arg);
	archive_optional_string(a, &event->path);
	ARCHIVE_ARRAY(a, event->strings, event->string_count, SIZE_MAX, archive_string);
	ARCHIVE(a, event->truncated);
	archive_optional_string(a, &event->detail);
	ARCHIVE(a, event->parent);
	ARCHIVE_MAX(a, event->signal, MAX_SIGNAL);
	ARCHIVE(a, event->status);
	archive_sender(a, &event->sender);
	ARCHIVE(a, event->ignored);
	archive_parts(a, NULL, event);
	check(a, event->type == EVENT_PROBE ? event->provider && event->name : !event->arg_count);
}

static void thread_recovered(struct archive *a, void *thread)
{
	struct fault *fault = &((struct snapshot_thread *)thread)->recovered;
	bool any = fault->signal;

	ARCHIVE(a, any);
	if (any)
		archive_fault(a, fault);
}

static void archive_frame(struct archive *a, struct frame *frame);

static void archive_wait(struct archive *a, struct wait *wait)
{
	ARCHIVE_MAX(a, wait->kind, WAIT_KINDS - 1);
	ARCHIVE(a, wait->owner);
	ARCHIVE(a, wait->owner_exited);
	ARCHIVE(a, wait->timed);
	ARCHIVE(a, wait->address);
	archive_optional_string(a, &wait->name);
	archive_optional_string(a, &wait->text);
}

static void thread_call(struct archive *a, void *object)
{
	struct snapshot_thread *thread = object;

	ARCHIVE(a, thread->ns_tid);
	array_for_each(argument, thread->arguments)
		ARCHIVE(a, *argument);
}

static void thread_live(struct archive *a, void *object)
{
	struct snapshot_thread *thread = object;

	ARCHIVE_MAX(a, thread->state, FT_STATES - 1);
	ARCHIVE_MAX(a, thread->stillness, STILLNESSES - 1);
	ARCHIVE(a, thread->idle_time);
	archive_wait(a, &thread->wait);
	ARCHIVE_ARRAY(a, thread->kernel_frames, thread->kernel_depth, FT_WAIT_FRAMES,
		      archive_frame);
	/* What is known of a lock is worked out from the memory. */
	check(a, !thread->wait.address && thread->wait.kind != WAIT_GIL);
}

static void archive_thread(struct archive *a, struct snapshot_thread *thread)
{
	static const struct archive_part parts[] = {
		{ 1, thread_recovered }, { 2, thread_call }, { 3, thread_live }, {}
	};

	ARCHIVE(a, thread->tid);
	archive_name(a, thread->name, sizeof(thread->name));
	archive_registers(a, &thread->regs);
	ARCHIVE(a, thread->blocked);
	ARCHIVE(a, thread->waiting);
	ARCHIVE(a, thread->syscall);
	ARCHIVE(a, thread->killed_by_seccomp);
	archive_fault(a, &thread->fatal);
	ARCHIVE_VEC(a, &thread->handled, archive_fault);
	archive_parts(a, parts, thread);
	vec_for_each(fault, &thread->handled)
		check(a, ft_signal_in(fault->signal, FT_FAULT_SIGNALS));
}

static void file_storage(struct archive *a, void *file)
{
	struct storage *storage = &((struct snapshot_file *)file)->storage;

	archive_optional_string(a, &storage->type);
	ARCHIVE(a, storage->allocated);
	ARCHIVE(a, storage->size);
	ARCHIVE_MAX(a, storage->free_space, FREE_SPACE_STATES - 1);
}

static void archive_file(struct archive *a, struct snapshot_file *file)
{
	static const struct archive_part parts[] = { { 1, file_storage }, {} };

	archive_string(a, &file->path);
	archive_optional_string(a, &file->build_id);
	archive_optional_string(a, &file->problem);
	ARCHIVE(a, file->id.size);
	ARCHIVE(a, file->id.mtime);
	ARCHIVE(a, file->loaded_size);
	ARCHIVE(a, file->modified);
	ARCHIVE(a, file->contents_differ);
	ARCHIVE(a, file->ctime);
	ARCHIVE(a, file->unlinked);
	ARCHIVE(a, file->not_elf);
	ARCHIVE(a, file->dynamic);
	ARCHIVE(a, file->debug_slot);
	archive_parts(a, parts, file);
	/* It becomes part of a path. */
	check(a, !file->build_id || !file->build_id[strspn(file->build_id, "0123456789abcdef")]);
}

static void archive_mapping(struct archive *a, struct mapping *mapping)
{
	ARCHIVE(a, mapping->start);
	ARCHIVE(a, mapping->end);
	ARCHIVE(a, mapping->offset);
	ARCHIVE(a, mapping->flags);
	ARCHIVE(a, mapping->file);
	ARCHIVE(a, mapping->bias);
	archive_parts(a, NULL, mapping);
}

static void archive_former_module(struct archive *a, struct former_module *former)
{
	ARCHIVE(a, former->file);
	ARCHIVE(a, former->start);
	ARCHIVE(a, former->end);
	ARCHIVE(a, former->bias);
}

static void archive_unmapping(struct archive *a, struct unmapping *gone)
{
	ARCHIVE(a, gone->time);
	ARCHIVE(a, gone->start);
	ARCHIVE(a, gone->end);
	ARCHIVE(a, gone->tid);
	ARCHIVE_MAX(a, gone->call, FT_UNMAPPING_CALLS - 1);
	ARCHIVE(a, gone->flags);
	archive_optional_string(a, &gone->name);
	ARCHIVE(a, gone->was_tail);
	archive_parts(a, NULL, gone);
}

static void snapshot_unmappings(struct archive *a, void *snapshot)
{
	ARCHIVE_VEC(a, &((struct snapshot *)snapshot)->unmappings, archive_unmapping);
}

static void archive_semaphore(struct archive *a, struct raised_semaphore *semaphore)
{
	ARCHIVE(a, semaphore->file);
	ARCHIVE(a, semaphore->address);
	ARCHIVE(a, semaphore->site);
	archive_string(a, &semaphore->probe);
}

static void archive_region(struct archive *a, struct memory_region *region)
{
	size_t size;
	const void *bytes;

	ARCHIVE(a, region->address);
	size = archive_count(a, region->bytes.size);
	bytes = a->out ? region->bytes.data : cursor_take(&a->in, size);
	check(a, size && region->address + size > region->address);
	if (bytes)
		strbuf_put(a->out ?: &region->bytes, bytes, size);
}

void archive_memory(struct archive *a, struct memory *memory)
{
	ARCHIVE_VEC(a, &memory->regions, archive_region);
}

static void snapshot_output(struct archive *a, void *snapshot)
{
	struct last_output *output = &((struct snapshot *)snapshot)->output;

	archive_optional_string(a, &output->text);
	array_for_each(run, output->runs) {
		archive_optional_string(a, &run->text);
		ARCHIVE(a, run->tid);
		ARCHIVE(a, run->time);
	}
}

static void archive_index(struct archive *a, uint32_t *index)
{
	ARCHIVE(a, *index);
}

static void snapshot_calls(struct archive *a, void *snapshot)
{
	struct fatal_calls *calls = &((struct snapshot *)snapshot)->calls;
	size_t length;

	archive_optional_string(a, &calls->text);
	if (!calls->text)
		return;
	ARCHIVE_VEC(a, &calls->marks, archive_index);
	ARCHIVE(a, calls->time);
	ARCHIVE(a, calls->tid);
	archive_registers(a, &calls->regs);
	ARCHIVE(a, calls->argument);
	archive_memory(a, &calls->memory);
	length = strlen(calls->text);
	vec_for_each(mark, &calls->marks)
		check(a, *mark <= length);
	if (!a->out && !a->in.failed)
		memory_finish(&calls->memory);
}

static void archive_oom_process(struct archive *a, struct ft_oom_process *process)
{
	ARCHIVE(a, process->rss);
	ARCHIVE(a, process->pid);
	archive_name(a, process->comm, sizeof(process->comm));
}

static void snapshot_oom(struct archive *a, void *snapshot)
{
	struct oom_kill *oom = &((struct snapshot *)snapshot)->oom;

	if (a->out && !oom_has_state(oom))
		return;
	ARCHIVE(a, oom->state.flags);
	ARCHIVE(a, oom->state.anon);
	ARCHIVE(a, oom->state.file);
	ARCHIVE(a, oom->state.shmem);
	ARCHIVE(a, oom->rss);
	ARCHIVE(a, oom->score_adjustment);
	array_for_each(process, oom->state.largest)
		archive_oom_process(a, process);
	archive_oom_process(a, &oom->state.trigger);
	ARCHIVE(a, oom->state.trigger_tid);
	archive_registers(a, &oom->trigger_regs);
	ARCHIVE_VEC(a, &oom->trigger_code, archive_mapping);
	ARCHIVE_VEC(a, &oom->trigger_memory.regions, archive_region);
	if (!a->out && !a->in.failed)
		memory_finish(&oom->trigger_memory);
}

static void archive_history(struct archive *a, struct probe_history *history)
{
	ARCHIVE(a, history->time);
	ARCHIVE_VEC(a, &history->events, archive_event);
}

static void check_mappings(struct archive *a, const mapping_vec *mappings, size_t files)
{
	uint64_t end = 0;

	vec_for_each(mapping, mappings) {
		check(a, mapping->start >= end && mapping->end > mapping->start &&
				 mapping->file <= files);
		end = mapping->end;
	}
}

static void check_snapshot(struct archive *a, const struct snapshot *snapshot)
{
	size_t files = snapshot->files.count;
	uint64_t end = 0;

	check_mappings(a, &snapshot->mappings, files);
	check_mappings(a, &snapshot->oom.trigger_code, files);
	vec_for_each(region, &snapshot->memory.regions) {
		check(a, region->address >= end);
		end = region->address + region->bytes.size;
	}
	vec_for_each(former, &snapshot->former_modules)
		check(a, former->file && former->file <= files);
	check(a, snapshot->exe_file <= files);
}

/* It comes first, since the registers are read by it. */
static void archive_machine(struct archive *a, struct snapshot *snapshot)
{
	const char *name = a->out ? snapshot->arch->name : NULL;

	if (a->version_1) {
		snapshot->page_size = VERSION_1_PAGE_SIZE;
	} else {
		archive_string(a, &name);
		ARCHIVE_MAX(a, snapshot->page_size, UINT32_MAX);
		ARCHIVE_MAX(a, snapshot->trigger, TRIGGERS - 1);
	}
	if (!a->out)
		snapshot->arch = arch_by_name(name);
	check(a, snapshot->arch && __builtin_popcount(snapshot->page_size) == 1);
	a->context = snapshot->arch ?: arch_by_name(NULL);
}

void archive_snapshot(struct archive *a, struct snapshot *snapshot)
{
	static const struct archive_part parts[] = { { 1, snapshot_unmappings },
						     { 2, snapshot_output },
						     { 3, snapshot_calls },
						     { 4, snapshot_oom },
						     {} };

	archive_machine(a, snapshot);
	archive_string(a, &snapshot->id);
	archive_optional_string(a, &snapshot->host);
	archive_optional_string(a, &snapshot->exe);
	archive_optional_string(a, &snapshot->cgroup);
	ARCHIVE_VEC(a, &snapshot->argv, archive_string);
	ARCHIVE(a, snapshot->time);
	ARCHIVE(a, snapshot->start_time);
	ARCHIVE(a, snapshot->pid);
	ARCHIVE(a, snapshot->ns_pid);
	archive_name(a, snapshot->comm, sizeof(snapshot->comm));
	ARCHIVE(a, snapshot->wait_status);
	ARCHIVE(a, snapshot->oom.happened);
	archive_optional_string(a, &snapshot->oom.cgroup);
	ARCHIVE(a, snapshot->oom.state.limit);
	ARCHIVE(a, snapshot->oom.state.usage);
	ARCHIVE_VEC(a, &snapshot->threads, archive_thread);
	ARCHIVE_VEC(a, &snapshot->mappings, archive_mapping);
	ARCHIVE_VEC(a, &snapshot->files, archive_file);
	ARCHIVE_VEC(a, &snapshot->former_modules, archive_former_module);
	ARCHIVE_VEC(a, &snapshot->semaphores, archive_semaphore);
	archive_memory(a, &snapshot->memory);
	ARCHIVE(a, snapshot->exe_file);
	array_for_each(word, snapshot->auxv)
		ARCHIVE(a, *word);
	ARCHIVE(a, snapshot->stack_start);
	ARCHIVE(a, snapshot->stack_limit);
	ARCHIVE(a, snapshot->heap_start);
	ARCHIVE(a, snapshot->heap_end);
	ARCHIVE(a, snapshot->mappings_partial);
	ARCHIVE(a, snapshot->thread_count);
	ARCHIVE(a, snapshot->lost_records);
	ARCHIVE(a, snapshot->history_size);
	ARCHIVE_VEC(a, &snapshot->histories, archive_history);
	ARCHIVE_VEC(a, &snapshot->events, archive_event);
	archive_parts(a, parts, snapshot);
	check_snapshot(a, snapshot);
}

static void archive_variable(struct archive *a, struct variable *variable)
{
	archive_string(a, &variable->name);
	archive_string(a, &variable->value);
	ARCHIVE(a, variable->argument);
}

static void frame_language(struct archive *a, void *frame)
{
	ARCHIVE_MAX(a, ((struct frame *)frame)->language, LANGUAGES - 1);
}

static void frame_withheld(struct archive *a, void *frame)
{
	ARCHIVE(a, ((struct frame *)frame)->withheld);
}

static void archive_frame(struct archive *a, struct frame *frame)
{
	static const struct archive_part parts[] = { { 1, frame_language },
						     { 2, frame_withheld },
						     {} };

	ARCHIVE(a, frame->address);
	archive_optional_string(a, &frame->module);
	archive_optional_string(a, &frame->build_id);
	ARCHIVE(a, frame->offset);
	archive_optional_string(a, &frame->function);
	archive_optional_string(a, &frame->file);
	ARCHIVE(a, frame->line);
	ARCHIVE(a, frame->inlined);
	ARCHIVE(a, frame->tail_call);
	ARCHIVE(a, frame->signal_frame);
	ARCHIVE(a, frame->guessed);
	ARCHIVE_ARRAY(a, frame->variables, frame->variable_count, MAX_VARIABLES, archive_variable);
	archive_parts(a, parts, frame);
}

static void archive_backtrace(struct archive *a, struct backtrace *backtrace)
{
	ARCHIVE_VEC(a, &backtrace->frames, archive_frame);
	archive_optional_string(a, &backtrace->incomplete);
	archive_parts(a, NULL, backtrace);
}

static void report_thread_live(struct archive *a, void *object)
{
	struct report_thread *thread = object;

	ARCHIVE_MAX(a, thread->state, FT_STATES - 1);
	ARCHIVE(a, thread->idle_time);
	archive_wait(a, &thread->wait);
	ARCHIVE(a, thread->approximate);
	ARCHIVE(a, thread->deadlocked);
	ARCHIVE(a, thread->holds_gil);
}

static void archive_report_thread(struct archive *a, struct report_thread *thread)
{
	static const struct archive_part parts[] = { { 1, report_thread_live }, {} };

	ARCHIVE(a, thread->tid);
	archive_string(a, &thread->name);
	archive_backtrace(a, &thread->backtrace);
	archive_parts(a, parts, thread);
}

static void archive_listed(struct archive *a, struct listed_instruction *line)
{
	ARCHIVE(a, line->address);
	archive_string(a, &line->text);
	ARCHIVE(a, line->faulting);
}

static void archive_cause(struct archive *a, struct cause *cause)
{
	ARCHIVE_MAX(a, cause->kind, CAUSE_KINDS - 1);
	archive_string(a, &cause->summary);
	ARCHIVE_VEC(a, &cause->evidence, archive_string);
	archive_string(a, &cause->next_step);
	archive_optional_string(a, &cause->text);
	archive_optional_string(a, &cause->message);
	archive_optional_string(a, &cause->variable);
	ARCHIVE_VEC(a, &cause->related, archive_index);
	archive_parts(a, NULL, cause);
}

static void report_findings(struct archive *a, void *report)
{
	ARCHIVE_VEC(a, &((struct report *)report)->findings, archive_string);
}

static void report_former_signatures(struct archive *a, void *report)
{
	ARCHIVE_VEC(a, &((struct report *)report)->former_signatures, archive_string);
}

static void report_oom_trigger(struct archive *a, void *report)
{
	archive_backtrace(a, &((struct report *)report)->oom_trigger);
}

static void archive_report(struct archive *a, struct report *report)
{
	static const struct archive_part parts[] = { { 1, report_findings },
						     { 2, report_former_signatures },
						     { 3, report_oom_trigger },
						     {} };

	archive_string(a, &report->signature);
	ARCHIVE(a, report->tid);
	archive_string(a, &report->thread_name);
	archive_fault(a, &report->fault);
	ARCHIVE(a, report->has_fault_address);
	ARCHIVE(a, report->fault_address);
	archive_sender(a, &report->sender);
	ARCHIVE_VEC(a, &report->listing, archive_listed);
	archive_backtrace(a, &report->backtrace);
	ARCHIVE(a, report->handled);
	archive_backtrace(a, &report->handler);
	ARCHIVE_VEC(a, &report->threads, archive_report_thread);
	ARCHIVE_VEC(a, &report->timeline, archive_event);
	archive_cause(a, &report->cause);
	ARCHIVE_VEC(a, &report->notes, archive_string);
	archive_parts(a, parts, report);
	vec_for_each(index, &report->cause.related)
		check(a, *index < report->timeline.count);
}

void crash_encode(const struct report *report, struct strbuf *out)
{
	struct archive archive = { .out = out };

	archive_snapshot(&archive, (struct snapshot *)report->snapshot);
	archive_report(&archive, (struct report *)report);
}

bool crash_decode(unsigned int version, const void *bytes, size_t size, struct snapshot *snapshot,
		  struct report *report)
{
	struct archive archive = { .in = cursor_over(bytes, size),
				   .arena = &snapshot->arena,
				   .version_1 = version == 1 };

	report->snapshot = snapshot;
	archive_snapshot(&archive, snapshot);
	archive_report(&archive, report);
	return version && version <= CRASH_FILE_VERSION && !archive.in.failed && !archive.in.left;
}
