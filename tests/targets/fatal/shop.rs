// Ends in the way that its argument names.
#[inline(never)]
fn reserve(item: &str) {
    panic!("no {} left", item); // THROW
}

#[inline(never)]
fn order() {
    reserve("tea"); // CALL
    println!("ordered");
}

const MADV_DONTDUMP: i32 = 16;

extern "C" {
    fn madvise(start: usize, size: usize, advice: i32) -> i32;
}

fn main() {
    match std::env::args().nth(1).unwrap().as_str() {
        "printed" => std::process::exit(std::panic::catch_unwind(order).is_err() as i32 * 101),
        "hook-exits" => {
            let print = std::panic::take_hook();
            std::panic::set_hook(Box::new(move |panic| {
                print(panic);
                std::process::exit(1)
            }));
            std::thread::spawn(order).join().unwrap()
        }
        "joined" => std::thread::spawn(order).join().unwrap(),
        "memory" => println!("{}", Vec::<u8>::with_capacity(1 << 60).capacity()),
        "exit" => std::process::exit(101),
        "secret" => {
            let here = 0u8;
            let page = &here as *const u8 as usize & !4095;
            unsafe { madvise(page - (16 << 12), 17 << 12, MADV_DONTDUMP) };
            order()
        }
        _ => order(),
    }
}
