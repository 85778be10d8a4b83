// cause: abort
// only: glibc, since Debian has no Rust library for musl
#[inline(never)]
fn shut_down() {
    std::process::abort();
}

fn main() {
    let _ = std::panic::catch_unwind(|| panic!("caught"));
    shut_down();
}
