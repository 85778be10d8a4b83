// flags: -C panic=abort
// only: glibc, since Debian has no Rust library for musl
// cause: panic
// message: index out of bounds: the len is 3 but the index is 8
#[inline(never)]
fn pick(numbers: &[usize], index: usize) -> usize {
    numbers[index]
}

fn main() {
    println!("{}", pick(&[1, 2, 3], std::env::args().count() + 7));
}
