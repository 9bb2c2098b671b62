//! Preparing numbered batches ahead of the training loop, so that a GPU does not wait for them.

use std::sync::mpsc::{Receiver, sync_channel};
use std::thread::JoinHandle;

use evaps_core::error::{Error, Result};

/// Makes the batch with a given number. All workers of a loader must make the same one.
pub type Worker<T> = Box<dyn FnMut(u64) -> Result<T> + Send>;

/// Hands out consecutive batches. A single worker makes each as it is asked for; several take turns,
/// each on a thread of its own.
pub struct Loader<T> {
    idle: Vec<Worker<T>>,
    running: Vec<(Receiver<Result<T>>, JoinHandle<()>)>,
}

impl<T: Send + 'static> Loader<T> {
    pub fn new(workers: Vec<Worker<T>>) -> Self {
        Self { idle: workers, running: Vec::new() }
    }

    /// After the first call, `number` must rise by one each time.
    pub fn get(&mut self, number: u64) -> Result<T> {
        if let [only] = &mut self.idle[..] {
            return only(number);
        }
        let count = self.idle.len();
        for (first, mut worker) in (number..).zip(self.idle.drain(..)) {
            let (sender, receiver) = sync_channel(1);
            let thread = std::thread::spawn(move || {
                // Sending fails once the loader is dropped.
                let _ = (first..).step_by(count).try_for_each(|next| sender.send(worker(next)));
            });
            self.running.push((receiver, thread));
        }
        let batch = self.running.first().and_then(|(receiver, _)| receiver.recv().ok());
        let batch = batch.ok_or_else(|| Error::internal("a loading thread panicked"))?;
        self.running.rotate_left(1);
        batch
    }
}

impl<T> Drop for Loader<T> {
    fn drop(&mut self) {
        let threads: Vec<_> = self.running.drain(..).map(|(_, thread)| thread).collect();
        threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn batches_come_in_order_from_any_number_of_workers() {
        for count in [1, 3] {
            let worker = |_| Box::new(|number: u64| Ok(10 * number)) as Worker<u64>;
            let mut loader = Loader::new((0..count).map(worker).collect());
            let batches: Vec<u64> = (5..12).map(|number| loader.get(number).unwrap()).collect();
            assert_eq!(batches, [50, 60, 70, 80, 90, 100, 110]);
        }
    }
}
