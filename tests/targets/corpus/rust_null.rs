// cause: null-dereference
// only: glibc, since Debian has no Rust library for musl
#[inline(never)]
fn read_raw(value: *const u64) -> u64 {
    unsafe { std::ptr::read_volatile(value) }
}

fn main() {
    println!("{}", read_raw((std::env::args().count() * 8) as *const u64));
}
