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
        "printed" => std::process::exit(std::panic::catch_unwind(order).is_err() as i32),
        "joined" => std::thread::spawn(order).join().unwrap(),
        "memory" => println!("{:p}", Vec::<u8>::with_capacity(1 << 60).as_ptr()),
        "exit" => std::process::exit(101),
        // In its first millisecond, a hook may not be armed yet.
        "waiting" => {
            std::thread::sleep(std::time::Duration::from_millis(300));
            order()
        }
        _ => order(),
    }
}
