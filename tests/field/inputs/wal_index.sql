pragma journal_mode = wal;
create table notes(body);
insert into notes values('first');
.shell truncate -s 0 notes.db-shm
select count(*) from notes;
