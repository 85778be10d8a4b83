/* What the providers on the system calls' tracepoints share. */

#pragma D provides $reads $writes
inline int $reads[int64_t n] = n == $SYS_read || n == $SYS_pread64 || n == $SYS_readv ||
			       n == $SYS_preadv || n == $SYS_preadv2;
inline int $writes[int64_t n] = n == $SYS_write || n == $SYS_pwrite64 || n == $SYS_writev ||
				n == $SYS_pwritev || n == $SYS_pwritev2;

/*
 * Until its exec, a -c command makes calls that are ours. 0x40 is PF_FORKNOEXEC, which the threads
 * that it makes later have too.
 */
#pragma D provides $awaits_launch
inline int $awaits_launch[int64_t n] =
	$launched ? tid == $launched && n != $SYS_execve && curthread->flags & 0x40 : 0;

/* Calls that take a directory and a path, where those that they replaced took the path alone. */
#pragma D provides $takes_directory $takes_path
inline int $takes_directory[int64_t n] =
	n == $SYS_openat || n == $SYS_openat2 || n == $SYS_newfstatat || n == $SYS_statx ||
	n == $SYS_faccessat || n == $SYS_faccessat2 || n == $SYS_readlinkat || n == $SYS_unlinkat ||
	n == $SYS_mkdirat || n == $SYS_mknodat || n == $SYS_fchmodat || n == $SYS_fchownat ||
	n == $SYS_renameat || n == $SYS_renameat2 || n == $SYS_linkat;
inline int $takes_path[int64_t n] = n == $SYS_open || n == $SYS_creat || n == $SYS_stat ||
				    n == $SYS_lstat || n == $SYS_access || n == $SYS_readlink ||
				    n == $SYS_unlink || n == $SYS_mkdir || n == $SYS_rmdir ||
				    n == $SYS_chdir || n == $SYS_chmod || n == $SYS_chown ||
				    n == $SYS_rename || n == $SYS_link || n == $SYS_symlink ||
				    n == $SYS_symlinkat || n == $SYS_statfs || n == $SYS_truncate;

/*
 * The number of the clause, if it runs by a name whose call has its arguments in other places; and
 * a byte for each argument, with the slot of its register.
 */
#pragma D provides $move_arguments $slot
this uint64_t $moved, $slots;
inline uint64_t $move_arguments[uint64_t slots] = (this->$slots = slots, this->$moved = $clause);
inline int $slot[int index, int usual] =
	this->$moved == $clause ? this->$slots >> 8 * index & 255 : usual;

/* When an entry was put off, because the call has yet to bring in the page of its string. */
#pragma D provides $entered $is_untouched
self uint64_t $entered;
inline int $is_untouched[int64_t n, uint64_t first, uint64_t second] =
	$takes_path[n] ? !$is_readable(first)
		       : ($takes_directory[n] || n == $SYS_write || n == $SYS_pwrite64) &&
				 !$is_readable(second);

#pragma D provides $exec_waits
self int $exec_waits;

/* The path of a call that takes a directory first, if `address` is that directory. */
#pragma D provides $path_argument
this uint64_t $given;
inline uint64_t $path_argument[uint64_t address, int64_t n, uint64_t first, uint64_t second] =
	(this->$given = address,
	 (uint32_t)this->$given == (uint32_t)first &&
			 (this->$given >> 32 == 0 || this->$given >> 32 == 0xffffffff) &&
			 $takes_directory[n]
		 ? second
		 : this->$given);
