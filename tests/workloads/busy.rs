//! busy ROUNDS: hash maps, formatting, sorting and a second thread.
use std::collections::HashMap;

fn round_of_work(seed: u64) -> usize {
    let mut values = HashMap::new();
    for i in 0..500u64 {
        values.insert(format!("key-{}-{:.3}", i * seed, i as f64 / 3.0), i);
    }
    let mut keys: Vec<_> = values.into_keys().collect();
    keys.sort();
    keys.join(",").to_uppercase().len()
}

fn main() {
    let rounds: u64 = std::env::args().nth(1).unwrap().parse().unwrap();
    let work = move || (0..rounds).map(round_of_work).sum::<usize>();
    let other = std::thread::spawn(work);
    assert_eq!(work(), other.join().unwrap());
}
