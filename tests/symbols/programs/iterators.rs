// Iterator chains, generics and threads, which inline deeply, on top of the standard library.
use std::collections::{BTreeMap, HashMap};
use std::io::BufRead;

struct Tally<K> {
    counts: HashMap<K, usize>,
}

impl<K: std::hash::Hash + Eq + Ord + Clone> Tally<K> {
    #[inline(never)]
    fn ranked(&self) -> BTreeMap<usize, Vec<K>> {
        let mut ranks: BTreeMap<usize, Vec<K>> = BTreeMap::new();
        for (key, count) in &self.counts {
            ranks.entry(*count).or_default().push(key.clone());
        }
        ranks.values_mut().for_each(|keys| keys.sort());
        ranks
    }
}

fn main() {
    let (sender, receiver) = std::sync::mpsc::channel::<String>();
    let counter = std::thread::spawn(move || {
        let mut tally = Tally { counts: HashMap::new() };
        for word in receiver.iter().filter(|word| word.len() > 1) {
            *tally.counts.entry(word.to_lowercase()).or_insert(0) += 1;
        }
        tally.ranked()
    });
    for line in std::io::stdin().lock().lines().flatten() {
        line.split_whitespace().for_each(|word| sender.send(word.to_owned()).unwrap());
    }
    drop(sender);
    println!("{:?}", counter.join().unwrap());
}
