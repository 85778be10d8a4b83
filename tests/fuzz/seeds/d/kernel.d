fbt::on_*:entry, proc:::exit { trace(curthread->mm->exe_file->f_path); trace(uregs[R_SP]); }
io:::done, proc:::signal-handle { trace((__u32)arg1 + memory_cgrp_id); trace(fds[0].fi_name); }
BEGIN { bcopy(basename(probefunc), alloca(8), 4); trace(strtok(toupper("a b"), " ")); }
