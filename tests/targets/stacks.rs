// Traits, generics and closures above one fault.
trait Meter {
    fn read(&self) -> u64;
}

struct Register<T>(*const T);

impl Meter for Register<u64> {
    #[inline(never)]
    fn read(&self) -> u64 {
        unsafe { std::ptr::read_volatile(self.0) + 1 }
    }
}

#[inline(never)]
fn total(meters: &[&dyn Meter]) -> u64 {
    meters.iter().map(|meter| meter.read()).sum::<u64>() ^ 5
}

fn main() {
    let register = Register((std::env::args().count() * 8) as *const u64);
    println!("{}", total(&[&register]));
}
