/* Made by `tools/offsets php` from offsets.in, which says what these are. */
/* clang-format off */
#pragma once

#include <stdint.h>

struct php_offsets {
	int64_t machine, api, current_frame, bailout, frame_size, frame_operation,
		frame_function, frame_this, frame_flags, frame_previous, frame_ends_loop,
		this_is_object, generator_frame, generator_inner, function_type, type_internal,
		type_user, type_eval, function_name, function_class, function_file,
		function_operations, function_operation_count, class_name, operation_size,
		operation_line, operation_code, operation_detail, code_include, is_eval, is_include,
		is_include_once, is_require, is_require_once, string_type, type_mask, type_string,
		string_length, string_bytes;
};

static const struct php_offsets php_offsets[] = {
	/* php-8.0 */
	{ .api = 20200930, .current_frame = 488, .bailout = 416, .frame_size = 56, .frame_operation = 0,
	  .frame_function = 24, .frame_this = 32, .frame_flags = 40, .frame_previous = 48,
	  .frame_ends_loop = 131072, .this_is_object = 8, .generator_frame = 56,
	  .generator_inner = 152, .function_type = 0, .type_internal = 1, .type_user = 2, .type_eval = 4,
	  .function_name = 8, .function_class = 16, .function_file = 144, .function_operations = 72,
	  .function_operation_count = 68, .class_name = 8, .operation_size = 32, .operation_line = 24,
	  .operation_code = 28, .operation_detail = 20, .code_include = 73, .is_eval = 1,
	  .is_include = 2, .is_include_once = 4, .is_require = 8, .is_require_once = 16,
	  .string_type = 4, .type_mask = 15, .type_string = 6, .string_length = 16, .string_bytes = 24 },
	/* php-8.1 */
	{ .api = 20210902, .current_frame = 488, .bailout = 416, .frame_size = 56, .frame_operation = 0,
	  .frame_function = 24, .frame_this = 32, .frame_flags = 40, .frame_previous = 48,
	  .frame_ends_loop = 131072, .this_is_object = 8, .generator_frame = 56,
	  .generator_inner = 152, .function_type = 0, .type_internal = 1, .type_user = 2, .type_eval = 4,
	  .function_name = 8, .function_class = 16, .function_file = 144, .function_operations = 72,
	  .function_operation_count = 68, .class_name = 8, .operation_size = 32, .operation_line = 24,
	  .operation_code = 28, .operation_detail = 20, .code_include = 73, .is_eval = 1,
	  .is_include = 2, .is_include_once = 4, .is_require = 8, .is_require_once = 16,
	  .string_type = 4, .type_mask = 15, .type_string = 6, .string_length = 16, .string_bytes = 24 },
	/* bookworm/php8.2-dev */
	{ .api = 20220829, .current_frame = 488, .bailout = 416, .frame_size = 56, .frame_operation = 0,
	  .frame_function = 24, .frame_this = 32, .frame_flags = 40, .frame_previous = 48,
	  .frame_ends_loop = 131072, .this_is_object = 8, .generator_frame = 56,
	  .generator_inner = 152, .function_type = 0, .type_internal = 1, .type_user = 2, .type_eval = 4,
	  .function_name = 8, .function_class = 16, .function_file = 152, .function_operations = 88,
	  .function_operation_count = 80, .class_name = 8, .operation_size = 32, .operation_line = 24,
	  .operation_code = 28, .operation_detail = 20, .code_include = 73, .is_eval = 1,
	  .is_include = 2, .is_include_once = 4, .is_require = 8, .is_require_once = 16,
	  .string_type = 4, .type_mask = 15, .type_string = 6, .string_length = 16, .string_bytes = 24 },
	/* trixie/php8.4-dev */
	{ .api = 20240924, .current_frame = 488, .bailout = 416, .frame_size = 56, .frame_operation = 0,
	  .frame_function = 24, .frame_this = 32, .frame_flags = 40, .frame_previous = 48,
	  .frame_ends_loop = 131072, .this_is_object = 8, .generator_frame = 56,
	  .generator_inner = 152, .function_type = 0, .type_internal = 1, .type_user = 2, .type_eval = 4,
	  .function_name = 8, .function_class = 16, .function_file = 168, .function_operations = 104,
	  .function_operation_count = 96, .class_name = 8, .operation_size = 32, .operation_line = 24,
	  .operation_code = 28, .operation_detail = 20, .code_include = 73, .is_eval = 1,
	  .is_include = 2, .is_include_once = 4, .is_require = 8, .is_require_once = 16,
	  .string_type = 4, .type_mask = 15, .type_string = 6, .string_length = 16, .string_bytes = 24 },
	/* php-8.5 */
	{ .api = 20250925, .current_frame = 512, .bailout = 416, .frame_size = 56, .frame_operation = 0,
	  .frame_function = 24, .frame_this = 32, .frame_flags = 40, .frame_previous = 48,
	  .frame_ends_loop = 131072, .this_is_object = 8, .generator_frame = 56,
	  .generator_inner = 152, .function_type = 0, .type_internal = 1, .type_user = 2, .type_eval = 4,
	  .function_name = 8, .function_class = 16, .function_file = 168, .function_operations = 104,
	  .function_operation_count = 96, .class_name = 8, .operation_size = 32, .operation_line = 24,
	  .operation_code = 28, .operation_detail = 20, .code_include = 73, .is_eval = 1,
	  .is_include = 2, .is_include_once = 4, .is_require = 8, .is_require_once = 16,
	  .string_type = 4, .type_mask = 15, .type_string = 6, .string_length = 16, .string_bytes = 24 },
};
