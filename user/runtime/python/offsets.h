/* Made by `tools/offsets python` from offsets.in, which says what these are. */
/* clang-format off */
#pragma once

#include <stdint.h>

struct python_offsets {
	int64_t minor, first_interpreter, next_interpreter, first_thread, thread_next,
		thread_interpreter, thread_id, running_thread, gil_interpreter, thread_frame,
		frame_size, frame_previous, frame_code, frame_instruction, object_type, code_name,
		code_file, code_first_line, code_lines, bytes_size, bytes_data, text_length,
		text_state, state_kind, state_compact, state_ascii, ascii_data, compact_data,
		type_name, tuple_items, exception_arguments, exception_traceback, traceback_next,
		traceback_frame, traceback_instruction, thread_cframe, cframe_previous, cframe_frame,
		frame_owner, owned_by_generator, frame_is_entry, code_first_traceable,
		code_instructions, frame_data, thread_status, status_active, owned_by_loop;
};

static const struct python_offsets python_offsets[] = {
	/* python-3.9 */
	{ .minor = 9, .first_interpreter = 32, .next_interpreter = 0, .first_thread = 8,
	  .thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .running_thread = 568,
	  .gil_interpreter = 576, .thread_frame = 24, .frame_size = 108, .frame_previous = 24,
	  .frame_code = 32, .frame_instruction = 104, .object_type = 8, .code_name = 112,
	  .code_file = 104, .code_first_line = 40, .code_lines = 120, .bytes_size = 16, .bytes_data = 32,
	  .text_length = 16, .text_state = 32, .state_kind = 4, .state_compact = 32, .state_ascii = 64,
	  .ascii_data = 48, .compact_data = 72, .type_name = 24, .tuple_items = 24,
	  .exception_arguments = 24, .exception_traceback = 32, .traceback_next = 16,
	  .traceback_frame = 24, .traceback_instruction = 32 },
	/* python-3.10 */
	{ .minor = 10, .first_interpreter = 32, .next_interpreter = 0, .first_thread = 8,
	  .thread_next = 8, .thread_interpreter = 16, .thread_id = 176, .running_thread = 568,
	  .gil_interpreter = 576, .thread_cframe = 48, .cframe_previous = 8, .thread_frame = 24,
	  .frame_size = 100, .frame_previous = 24, .frame_code = 32, .frame_instruction = 96,
	  .object_type = 8, .code_name = 112, .code_file = 104, .code_first_line = 40, .code_lines = 120,
	  .bytes_size = 16, .bytes_data = 32, .text_length = 16, .text_state = 32, .state_kind = 4,
	  .state_compact = 32, .state_ascii = 64, .ascii_data = 48, .compact_data = 72, .type_name = 24,
	  .tuple_items = 24, .exception_arguments = 24, .exception_traceback = 32,
	  .traceback_next = 16, .traceback_frame = 24, .traceback_instruction = 32 },
	/* python-3.11 */
	{ .minor = 11, .first_interpreter = 40, .next_interpreter = 0, .first_thread = 16,
	  .thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .running_thread = 576,
	  .gil_interpreter = 584, .thread_cframe = 56, .cframe_previous = 16, .cframe_frame = 8,
	  .frame_size = 72, .frame_previous = 48, .frame_owner = 69, .owned_by_generator = 1,
	  .frame_code = 32, .frame_instruction = 56, .frame_is_entry = 68, .object_type = 8,
	  .code_name = 120, .code_file = 112, .code_first_line = 72, .code_lines = 136,
	  .code_first_traceable = 168, .code_instructions = 184, .bytes_size = 16, .bytes_data = 32,
	  .text_length = 16, .text_state = 32, .state_kind = 4, .state_compact = 32, .state_ascii = 64,
	  .ascii_data = 48, .compact_data = 72, .type_name = 24, .tuple_items = 24,
	  .exception_arguments = 24, .exception_traceback = 40, .traceback_next = 16,
	  .traceback_frame = 24, .traceback_instruction = 32, .frame_data = 24 },
	/* python-3.12 */
	{ .minor = 12, .first_interpreter = 40, .next_interpreter = 0, .first_thread = 72,
	  .thread_next = 8, .thread_interpreter = 16, .thread_id = 136, .thread_status = 24,
	  .status_active = 16, .thread_cframe = 56, .cframe_frame = 0, .frame_size = 72,
	  .frame_previous = 8, .frame_owner = 70, .owned_by_generator = 1, .frame_code = 0,
	  .frame_instruction = 56, .owned_by_loop = 3, .object_type = 8, .code_name = 120,
	  .code_file = 112, .code_first_line = 68, .code_lines = 136, .code_first_traceable = 176,
	  .code_instructions = 192, .bytes_size = 16, .bytes_data = 32, .text_length = 16,
	  .text_state = 32, .state_kind = 4, .state_compact = 32, .state_ascii = 64, .ascii_data = 40,
	  .compact_data = 56, .type_name = 24, .tuple_items = 24, .exception_arguments = 24,
	  .exception_traceback = 40, .traceback_next = 16, .traceback_frame = 24,
	  .traceback_instruction = 32, .frame_data = 24 },
	/* python-3.13 */
	{ .minor = 13, .first_interpreter = 40, .next_interpreter = 64, .first_thread = 72,
	  .thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_status = 32,
	  .status_active = 16, .thread_frame = 72, .frame_size = 72, .frame_previous = 8,
	  .frame_owner = 70, .owned_by_generator = 1, .frame_code = 0, .frame_instruction = 56,
	  .owned_by_loop = 3, .object_type = 8, .code_name = 120, .code_file = 112,
	  .code_first_line = 68, .code_lines = 136, .code_first_traceable = 184,
	  .code_instructions = 200, .bytes_size = 16, .bytes_data = 32, .text_length = 16,
	  .text_state = 32, .state_kind = 4, .state_compact = 32, .state_ascii = 64, .ascii_data = 40,
	  .compact_data = 56, .type_name = 24, .tuple_items = 24, .exception_arguments = 24,
	  .exception_traceback = 40, .traceback_next = 16, .traceback_frame = 24,
	  .traceback_instruction = 32, .frame_data = 24 },
	/* python-3.14 */
	{ .minor = 14, .first_interpreter = 40, .next_interpreter = 64, .first_thread = 72,
	  .thread_next = 8, .thread_interpreter = 16, .thread_id = 152, .thread_status = 32,
	  .status_active = 16, .thread_frame = 72, .frame_size = 80, .frame_previous = 8,
	  .frame_owner = 74, .owned_by_generator = 1, .frame_code = 0, .frame_instruction = 56,
	  .owned_by_loop = 3, .object_type = 8, .code_name = 120, .code_file = 112,
	  .code_first_line = 68, .code_lines = 136, .code_first_traceable = 192,
	  .code_instructions = 208, .bytes_size = 16, .bytes_data = 32, .text_length = 16,
	  .text_state = 32, .state_kind = 4, .state_compact = 32, .state_ascii = 64, .ascii_data = 40,
	  .compact_data = 56, .type_name = 24, .tuple_items = 32, .exception_arguments = 24,
	  .exception_traceback = 40, .traceback_next = 16, .traceback_frame = 24,
	  .traceback_instruction = 32, .frame_data = 24 },
};
