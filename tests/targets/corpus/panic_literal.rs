// flags: -C panic=abort
// only: glibc, since Debian has no Rust library for musl
// cause: panic
// message: the ledger does not balance
#[inline(never)]
fn close_books(balanced: bool) {
    if !balanced {
        panic!("the ledger does not balance");
    }
}

fn main() {
    close_books(std::env::args().count() > 9);
}
