//! Contends for a Mutex beside a Condvar and a parked thread, and prints the time waited.
use std::sync::mpsc::{channel, Sender};
use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

#[inline(never)]
#[no_mangle]
fn wait_for_lock(lock: &Mutex<Duration>) {
    let start = Instant::now();
    let mut waited = lock.lock().unwrap();
    *waited += start.elapsed();
}

#[inline(never)]
#[no_mangle]
fn hold_lock(lock: &Mutex<Duration>, turn: &Sender<()>) -> Instant {
    let guard = lock.lock().unwrap();
    turn.send(()).unwrap();
    thread::sleep(Duration::from_millis(4));
    drop(guard);
    Instant::now()
}

fn main() {
    let lock = Arc::new(Mutex::new(Duration::ZERO));
    let idle = Arc::new((Mutex::new(()), Condvar::new()));
    let ((turn, turns), (done, dones)) = (channel(), channel());
    let (shared, condition) = (lock.clone(), idle.clone());
    thread::spawn(move || {
        for () in turns {
            wait_for_lock(&shared);
            done.send(()).unwrap();
        }
    });
    thread::spawn(move || loop {
        drop(condition.1.wait(condition.0.lock().unwrap()));
    });
    for _ in 0..100 {
        hold_lock(&lock, &turn);
        dones.recv().unwrap();
        idle.1.notify_one();
    }
    println!("{}", lock.lock().unwrap().as_nanos());
}
