// Two panics in one file with one message. The argument picks one.
#[inline(never)]
fn bill(amount: Option<usize>) -> usize {
    amount.unwrap() + 2
}

#[inline(never)]
fn ship(weight: Option<usize>) -> usize {
    weight.unwrap() * 7
}

#[cfg(filler)]
#[inline(never)]
fn filler() {
    println!("a text that moves the others {}", std::process::id());
}

#[cfg(filler)]
#[used]
static KEPT: fn() = filler;

fn main() {
    let how = std::env::args().nth(1).unwrap();
    let none = how.find('?');
    println!("{}", if how == "bill" { bill(none) } else { ship(none) });
}
