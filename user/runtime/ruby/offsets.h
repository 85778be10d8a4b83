/* Made by `tools/offsets ruby` from offsets.in, which says what these are. */
/* clang-format off */
#pragma once

#include <stdint.h>

struct ruby_offsets {
	int64_t version, vm_ractors, vm_main_ractor, vm_main_thread, ractor_node,
		ractor_threads, ractor_running, thread_vm, thread_context, thread_id, context_thread,
		context_stack, context_stack_words, context_frame, frame_size, frame_pc, frame_code,
		frame_environment, frame_kind_mask, frame_kind_c, frame_ends_loop, method_definition,
		definition_id, code_body, body_words, body_instructions, body_path, body_label,
		body_entries, body_entry_count, body_ranks, entry_size, entry_line, type_mask,
		type_string, type_array, type_internal, internal_shift, internal_code,
		internal_method, string_is_apart, string_pointer, string_embedded, string_length,
		embedded_length_mask, embedded_length_shift, array_is_embedded, array_pointer,
		array_embedded, vm_kept_objects, last_operator_id, id_shift, thread_native;
};

static const struct ruby_offsets ruby_offsets[] = {
	/* ruby-3.1 */
	{ .version = 301, .vm_ractors = 8, .vm_main_ractor = 32, .vm_main_thread = 40,
	  .ractor_node = 568, .ractor_threads = 304, .ractor_running = 520, .thread_vm = 32,
	  .thread_context = 40, .thread_id = 80, .context_thread = 48, .context_stack = 0,
	  .context_stack_words = 8, .context_frame = 16, .frame_size = 64, .frame_pc = 0,
	  .frame_code = 16, .frame_environment = 32, .frame_kind_mask = 2147418113,
	  .frame_kind_c = 1431633921, .frame_ends_loop = 32, .method_definition = 16,
	  .definition_id = 32, .code_body = 16, .body_words = 4, .body_instructions = 8, .body_path = 64,
	  .body_label = 80, .body_entries = 120, .body_entry_count = 136, .body_ranks = 144,
	  .entry_size = 12, .entry_line = 0, .type_mask = 31, .type_string = 5, .type_array = 7,
	  .type_internal = 26, .internal_shift = 12, .internal_code = 7, .internal_method = 6,
	  .string_is_apart = 8192, .string_pointer = 24, .string_embedded = 16, .string_length = 16,
	  .embedded_length_mask = 507904, .embedded_length_shift = 14, .array_is_embedded = 8192,
	  .array_pointer = 32, .array_embedded = 16, .vm_kept_objects = 328, .last_operator_id = 169,
	  .id_shift = 4 },
	/* ruby-3.2 */
	{ .version = 302, .vm_ractors = 8, .vm_main_ractor = 32, .vm_main_thread = 40,
	  .ractor_node = 568, .ractor_threads = 304, .ractor_running = 520, .thread_vm = 32,
	  .thread_context = 48, .thread_native = 40, .thread_id = 8, .context_thread = 48,
	  .context_stack = 0, .context_stack_words = 8, .context_frame = 16, .frame_size = 64,
	  .frame_pc = 0, .frame_code = 16, .frame_environment = 32, .frame_kind_mask = 2147418113,
	  .frame_kind_c = 1431633921, .frame_ends_loop = 32, .method_definition = 16,
	  .definition_id = 32, .code_body = 16, .body_words = 4, .body_instructions = 8, .body_path = 64,
	  .body_label = 80, .body_entries = 112, .body_entry_count = 128, .body_ranks = 136,
	  .entry_size = 12, .entry_line = 0, .type_mask = 31, .type_string = 5, .type_array = 7,
	  .type_internal = 26, .internal_shift = 12, .internal_code = 7, .internal_method = 6,
	  .string_is_apart = 8192, .string_pointer = 24, .string_embedded = 24, .string_length = 16,
	  .array_is_embedded = 8192, .array_pointer = 32, .array_embedded = 16, .vm_kept_objects = 328,
	  .last_operator_id = 169, .id_shift = 4 },
	/* trixie/ruby3.3-dev,src:ruby3.3 */
	{ .version = 303, .vm_ractors = 8, .vm_main_ractor = 32, .vm_main_thread = 40,
	  .ractor_node = 432, .ractor_threads = 256, .ractor_running = 384, .thread_vm = 32,
	  .thread_context = 48, .thread_native = 40, .thread_id = 16, .context_thread = 48,
	  .context_stack = 0, .context_stack_words = 8, .context_frame = 16, .frame_size = 56,
	  .frame_pc = 0, .frame_code = 16, .frame_environment = 32, .frame_kind_mask = 2147418113,
	  .frame_kind_c = 1431633921, .frame_ends_loop = 32, .method_definition = 16,
	  .definition_id = 32, .code_body = 16, .body_words = 4, .body_instructions = 8, .body_path = 64,
	  .body_label = 80, .body_entries = 112, .body_entry_count = 128, .body_ranks = 136,
	  .entry_size = 12, .entry_line = 0, .type_mask = 31, .type_string = 5, .type_array = 7,
	  .type_internal = 26, .internal_shift = 12, .internal_code = 7, .internal_method = 6,
	  .string_is_apart = 8192, .string_pointer = 24, .string_embedded = 24, .string_length = 16,
	  .array_is_embedded = 8192, .array_pointer = 32, .array_embedded = 16,
	  .last_operator_id = 169, .id_shift = 4 },
	/* experimental/ruby3.4-dev,src:ruby3.4=3.4.5-1~exp1 */
	{ .version = 304, .vm_ractors = 8, .vm_main_ractor = 32, .vm_main_thread = 40,
	  .ractor_node = 432, .ractor_threads = 256, .ractor_running = 384, .thread_vm = 32,
	  .thread_context = 48, .thread_native = 40, .thread_id = 16, .context_thread = 48,
	  .context_stack = 0, .context_stack_words = 8, .context_frame = 16, .frame_size = 56,
	  .frame_pc = 0, .frame_code = 16, .frame_environment = 32, .frame_kind_mask = 2147418113,
	  .frame_kind_c = 1431633921, .frame_ends_loop = 32, .method_definition = 16,
	  .definition_id = 32, .code_body = 16, .body_words = 4, .body_instructions = 8, .body_path = 64,
	  .body_label = 80, .body_entries = 112, .body_entry_count = 128, .body_ranks = 136,
	  .entry_size = 12, .entry_line = 0, .type_mask = 31, .type_string = 5, .type_array = 7,
	  .type_internal = 26, .internal_shift = 12, .internal_code = 7, .internal_method = 6,
	  .string_is_apart = 8192, .string_pointer = 24, .string_embedded = 24, .string_length = 16,
	  .array_is_embedded = 8192, .array_pointer = 32, .array_embedded = 16,
	  .last_operator_id = 170, .id_shift = 4 },
};
