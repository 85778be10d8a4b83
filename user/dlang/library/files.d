/* Open files, and their paths. */

/* What is in no directory is named as /proc/PID/fd names it. */
#pragma D provides $path_text
this struct dentry *$entry;
inline string $numbered[string kind] =
	strjoin(strjoin(kind, lltostr(this->$entry->d_inode->i_ino)), "]");
inline string $path_text[struct path *p] = (this->$entry = p->dentry,
	this->$entry->d_parent != this->$entry || this->$entry == p->mnt->mnt_root ?
		$path(p, &curthread->fs->root) :
	this->$entry->d_sb->s_magic == $PIPEFS_MAGIC ? $numbered["pipe:["] :
	this->$entry->d_sb->s_magic == $SOCKFS_MAGIC ? $numbered["socket:["] :
	this->$entry->d_sb->s_magic == $TMPFS_MAGIC ?
		strjoin(strjoin("/", stringof(this->$entry->d_name.name)), " (deleted)") :
	strjoin("anon_inode:", stringof(this->$entry->d_name.name)));

#pragma D provides fileinfo_t $mount_point
typedef struct fileinfo {
	string fi_name, fi_dirname, fi_pathname;
	offset_t fi_offset;
	string fi_fs, fi_mount;
	int fi_oflags;
} fileinfo_t;

/* The two words of a struct path. A mount of the kernel's own, as for pipes, is nowhere. */
this uint64_t $top[2];
inline string $mount_point[struct vfsmount *m] = m->mnt_flags & 0x4000 ? "<none>" :
	(this->$top[0] = (uint64_t)m, this->$top[1] = (uint64_t)m->mnt_root,
	 $path(this->$top, &curthread->fs->root));

translator fileinfo_t < struct file *f > {
	fi_name = !f ? "<none>" : f->f_path.dentry->d_name.len ?
		stringof(f->f_path.dentry->d_name.name) : d_path(&f->f_path);
	fi_dirname = f ? dirname(d_path(&f->f_path)) : "<none>";
	fi_pathname = f ? d_path(&f->f_path) : "<none>";
	fi_offset = f ? f->f_pos : 0;
	fi_fs = f ? stringof(f->f_inode->i_sb->s_type->name) : "<none>";
	fi_mount = f ? $mount_point[f->f_path.mnt] : "<none>";
	fi_oflags = f ? f->f_flags : 0;
};

#pragma D provides $open_file $file
this struct file *$file;
inline struct file *$open_file[int fd] =
	curthread->files && (uint_t)fd < curthread->files->fdt->max_fds ?
	curthread->files->fdt->fd[fd] : (struct file *)0;

#pragma D provides fds
inline fileinfo_t fds[int fd] = xlate <fileinfo_t> ($open_file[fd]);
