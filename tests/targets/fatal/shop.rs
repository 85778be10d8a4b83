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
        _ => order(),
    }
}
