/*
 * The io provider. A request often reaches its device from a kernel worker, and ends in an
 * interrupt, so who asked for it and for which file is noted when its first bio is submitted.
 */

/* The file whose cached pages a bio moves, or 0. */
#pragma D provides $cached_file $file_offset $mapping $folio $page $is_anonymous $bio_writes
this struct page *$page;
this struct folio *$folio;
this uint64_t $link, $mapping;
inline struct bio_vec *$segment[struct bio *b] = &b->bi_io_vec[b->bi_iter.bi_idx];
/* The second word of a folio's later page is its first page plus 1, or a mask that finds it. */
inline struct inode *$cached_file[struct bio *b] = (
	this->$page = (struct page *)(b->bi_io_vec ? $peek(&$segment[b]->bv_page) : 0),
	this->$link = $peek((uint64_t *)this->$page + 1),
	this->$folio = (struct folio *)(!(this->$link & 1) ? (uint64_t)this->$page :
		-this->$link >> 32 ? this->$link - 1 : (uint64_t)this->$page & this->$link),
	this->$mapping = $peek(&this->$folio->mapping),
	this->$link = $peek(&((struct address_space *)this->$mapping)->host),
	(struct inode *)(this->$mapping && !(this->$mapping & 3) &&
		$peek(&((struct inode *)this->$link)->i_mapping) == this->$mapping ?
		this->$link : 0));
inline int $is_anonymous = this->$mapping & 1;
inline int $bio_writes[struct bio *b] = (b->bi_opf & 0xff) != 0;
inline int64_t $file_offset[struct bio *b] = $segment[b]->bv_offset +
	(this->$folio->index + (this->$page - (struct page *)this->$folio)) * $page_size;

/*
 * Whether a bio is the cgroup's: by its submitter, by the io controller, or, where a kernel worker
 * writes pages back with no controller, by who last dirtied the file.
 */
#pragma D provides $owns_bio
inline int $owns_bio[struct bio *b, struct inode *file] = !$cgroup ? 1 : $in_scope ||
	($has("struct bio", "bi_blkg") ?
		b->bi_blkg && $is_in_cgroup(b->bi_blkg->blkcg->css.cgroup, $cgroup) : 0) ||
	(file && !$task()->mm && $dirtied[$slot_of[file]] == $mark_of[file]);

#pragma D provides $dirtied $slot_of $mark_of
uint32_t $dirtied[131072];
inline uint64_t $slot_of[struct inode *i] = (uint64_t)i * 0x9e3779b97f4a7c15 >> 47;
inline uint32_t $mark_of[struct inode *i] = (i->i_ino << 8 ^ i->i_generation) | 1;

rawtp:::writeback_dirty_folio
/args[1] && args[1]->host/
{
	if ($in_scope)
		$dirtied[$slot_of[args[1]->host]] = $mark_of[args[1]->host];
	else if ($dirtied[$slot_of[args[1]->host]] == $mark_of[args[1]->host])
		$dirtied[$slot_of[args[1]->host]] = 0;
}

#pragma D provides bufinfo_t devinfo_t
typedef struct bufinfo {
	int b_flags;
	size_t b_bcount, b_bufsize, b_resid;
	caddr_t b_addr;
	uint64_t b_blkno, b_lblkno;
	dev_t b_edev;
	int b_error;
} bufinfo_t;

typedef struct devinfo {
	int dev_major, dev_minor, dev_instance;
	string dev_name, dev_statname, dev_pathname;
} devinfo_t;

#pragma D provides $io $submitter $starts $ends
struct $io {
	uint64_t path[2]; /* a struct path; zeroes for no file */
	int64_t offset;
	struct task_struct *task;
	int tid, writes, failed, flags;
	struct gendisk *disk;
	uint64_t address, sector, size;
};

struct $io $submitted[uint64_t], $issued[uint64_t];
this struct $io $io;
this struct inode *$inode;
this struct task_struct *$submitter;

inline uint64_t $oldest_mount[struct super_block *s] = offsetof(struct mount, mnt) +
	($has("struct mount", "mnt_instance") ?
		(uint64_t)s->s_mounts.next - offsetof(struct mount, mnt_instance) :
		$last_link(s->s_mounts, offsetof(struct mount, mnt_next_for_sb)));
inline uint64_t $first_name[struct inode *i] = (uint64_t)i->i_dentry.first -
	($has("struct dentry", "d_alias") ? offsetof(struct dentry, d_alias) :
					    offsetof(struct dentry, d_u));

/* The kernel marks a read as read-ahead even when a thread waits for it. */
inline int $is_awaited[struct bio *b] = !$bio_writes[b] || b->bi_opf >> __REQ_SYNC & 1;

rawtp:::block_getrq, rawtp:::block_bio_frontmerge
{
	this->$inode = $cached_file[args[0]];
	if (!$owns_bio[args[0], this->$inode]) {
		$submitted[arg0] = 0;
	} else {
		this->$io.offset = -1;
		this->$io.flags = (this->$inode ? B_PAGEIO : 0) |
			($is_awaited[args[0]] ? 0 : B_ASYNC);
		/* A file system's own blocks are cached as those of its device. */
		if (this->$inode && this->$inode->i_dentry.first &&
		    (this->$inode->i_mode & 0170000) != 0060000) {
			this->$io.path[0] = $oldest_mount[this->$inode->i_sb];
			this->$io.path[1] = $first_name[this->$inode];
			this->$io.offset = $file_offset[args[0]];
		} else if (!this->$inode && curthread->mm &&
		    ($reads[$current_syscall()] || $writes[$current_syscall()]) &&
		    (this->$file = $open_file[$first_syscall_argument()]) &&
		    this->$file->f_flags & O_DIRECT) {
			this->$io.flags = B_PHYS;
			this->$io.path[0] = (uint64_t)this->$file->f_path.mnt;
			this->$io.path[1] = (uint64_t)this->$file->f_path.dentry;
		}
		this->$io.task = curthread;
		this->$io.tid = curthread->pid;
		this->$io.writes = $bio_writes[args[0]];
		this->$io.disk = args[0]->bi_bdev->bd_disk;
		this->$io.address = arg0;
		this->$io.sector = args[0]->bi_iter.bi_sector;
		this->$io.size = args[0]->bi_iter.bi_size;
		$submitted[arg0] = this->$io;
	}
}

/* Bios may have been merged since. It sets $submitter if that is another task, and still alive. */
inline int $starts[struct request *r] = (
	this->$io = $submitted[(uint64_t)r->bio],
	this->$io.offset = this->$io.task ? this->$io.offset : -1,
	this->$io.writes = (r->cmd_flags & 0xff) != 0,
	this->$io.disk = r->q->disk,
	this->$io.address = (uint64_t)r,
	this->$io.sector = r->__sector,
	this->$io.size = r->__data_len,
	this->$submitter = this->$io.task && this->$io.task != $task() &&
		(int)$peek(&this->$io.task->pid) == this->$io.tid && !this->$io.task->exit_state ?
		this->$io.task : NULL,
	!$cgroup ? 1 : this->$io.task || (!r->bio && $in_scope));

io:::start
{
	$issued[arg0] = this->$io;
}

rawtp:::block_rq_issue
{
	$submitted[(uint64_t)args[0]->bio] = 0;
}

inline int $ends[struct request *r, int status, uint_t bytes] = bytes >= r->__data_len &&
	(this->$io = $issued[(uint64_t)r], this->$io.address) &&
	(this->$io.failed = status, this->$io.flags |= B_DONE, $issued[(uint64_t)r] = 0, 1);

/* These read this->$io. Their input only selects them. */
translator bufinfo_t < struct $io *unused > {
	b_flags = (this->$io.writes ? B_WRITE : B_READ) | (this->$io.failed ? B_ERROR : 0) |
		this->$io.flags;
	b_bcount = this->$io.size;
	b_bufsize = this->$io.size;
	b_resid = 0;
	b_addr = (caddr_t)this->$io.address;
	b_blkno = this->$io.sector;
	b_lblkno = this->$io.sector;
	b_edev = this->$io.disk ? this->$io.disk->major << 20 | this->$io.disk->first_minor : 0;
	b_error = this->$io.failed ? EIO : 0;
};

inline string $disk_name = this->$io.disk ? stringof(this->$io.disk->disk_name) : "<none>";

translator devinfo_t < struct $io *unused > {
	dev_major = this->$io.disk ? this->$io.disk->major : 0;
	dev_minor = this->$io.disk ? this->$io.disk->first_minor : 0;
	dev_instance = 0;
	dev_name = $disk_name;
	dev_statname = $disk_name;
	dev_pathname = strjoin("/dev/", $disk_name);
};

/* Whichever task is interrupted may have another root, so a path starts at its mounts' own. */
inline struct dentry *$io_entry = (struct dentry *)this->$io.path[1];
this uint64_t $io_top[2];

translator fileinfo_t < struct $io *unused > {
	fi_name = $io_entry ? stringof($io_entry->d_name.name) : "<none>";
	fi_dirname = $io_entry ? dirname($path(this->$io.path, 0)) : "<none>";
	fi_pathname = $io_entry ? $path(this->$io.path, 0) : "<none>";
	fi_offset = this->$io.offset;
	fi_fs = $io_entry ? stringof($io_entry->d_sb->s_type->name) : "<none>";
	fi_mount = !$io_entry ? "<none>" : (this->$io_top[0] = this->$io.path[0],
		this->$io_top[1] = (uint64_t)((struct vfsmount *)this->$io.path[0])->mnt_root,
		$path(this->$io_top, 0));
	fi_oflags = 0;
};

/* A thread that sleeps for I/O is taken to wait for the last that it submitted. */
#pragma D provides $waits needs $io
self struct $io $last_io;
inline int $waits = curthread->in_iowait && (this->$io = self->$last_io, this->$io.task);

rawtp:::block_getrq
/this->$io.task/
{
	self->$last_io = this->$io;
}

rawtp:::sched_process_exit
{
	self->$last_io = 0;
}

/* For vminfo: pages on their way to or from a device that is not stacked on another. */
#pragma D provides $pages $is_paged $paged_file $is_major_fault
this struct inode *$paged_file;
inline int64_t $pages[struct bio *b] = (b->bi_iter.bi_size + $page_size - 1) / $page_size;
/* Direct I/O moves anonymous pages too, but only swapping has them in the swap cache. */
inline int $is_paged[struct bio *b] = b->bi_iter.bi_size && b->bi_bdev->bd_disk->queue->mq_ops &&
	((this->$paged_file = $cached_file[b]) ||
	 (this->$folio && (!this->$mapping || $is_anonymous) &&
	  $peek(this->$folio) >> PG_swapbacked & $peek(this->$folio) >> PG_swapcache & 1));
/* One fault can read many times, and is counted when it is over. */
uint64_t $last_major_fault[1024];
inline uint64_t $this_fault = curthread->maj_flt << 32 | curthread->pid;
inline int $is_major_fault = curthread->mm && $current_syscall() < 0 &&
	$last_major_fault[curthread->pid & 1023] != $this_fault &&
	($last_major_fault[curthread->pid & 1023] = $this_fault, 1);
