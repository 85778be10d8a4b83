// Rust's handler, on an alternate stack, turns this into an abort.
// only: glibc, since Debian has no Rust library for musl
// cause: stack-overflow
// says: sink() recursed
#[inline(never)]
fn sink(depth: u64) -> u64 {
    let here = unsafe { std::ptr::read_volatile(&depth) };
    if here == u64::MAX {
        return 0;
    }
    sink(depth + 1) ^ unsafe { std::ptr::read_volatile(&depth) }
}

fn main() {
    println!("{}", sink(0));
}
