// flags: -C panic=abort
// only: glibc, since Debian has no Rust library for musl
// cause: panic
// message: called `Result::unwrap()` on an `Err` value: ParseIntError { kind: InvalidDigit }
#[inline(never)]
fn parse_port(text: &str) -> u16 {
    text.parse().unwrap()
}

fn main() {
    println!("{}", parse_port("http"));
}
