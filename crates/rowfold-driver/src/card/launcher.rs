//! Queueing kernels: alone, side by side, or between two timing events.

use crate::interface::{KernelCall, Stream};
use crate::runtime::{EVENT_WITHOUT_TIMING, Entered, Handle, STREAM_NON_BLOCKING, Status, output};
use std::sync::{Mutex, PoisonError};

/// With the caller's stream these fill the eight hardware queues that CUDA uses by default.
const MOST_SIDE_STREAMS: usize = 7;

/// A stream of Rowfold's own, on which a kernel runs beside one on the caller's stream.
#[derive(Clone, Copy)]
struct SideStream {
    stream: Handle,
    /// The event at which the caller's stream waits for this one.
    join: Handle,
}

/// The streams and events that one call needs. They are made on first use, and never destroyed.
struct StreamSet {
    /// The event at which the side streams branch off the caller's.
    fork: Handle,
    sides: Vec<SideStream>,
    timer_start: Handle,
    timer_end: Handle,
}

/// Launches kernels on one card.
#[derive(Default)]
pub struct Launcher {
    idle: Mutex<Vec<StreamSet>>,
}

impl Launcher {
    /// Queues the first kernel on `stream`, and the others on streams that branch off before it and join after it.
    ///
    /// # Safety
    /// As for [`Driver::launch`](crate::Driver::launch).
    pub unsafe fn launch(&self, card: &Entered, stream: Stream, calls: &[KernelCall]) -> Status {
        let runtime = card.runtime;
        // SAFETY: the caller vouches for the stream and the calls, and a set's handles are never destroyed.
        unsafe {
            // A side stream would stay in a capture until that ends, and draw in whichever thread used it next.
            if calls.len() <= 1 || card.is_capturing(stream.0)? {
                return calls.iter().try_for_each(|call| queue(card, stream.0, call));
            }
            let count = (calls.len() - 1).min(MOST_SIDE_STREAMS);
            self.with_streams(card, count, |set| {
                let sides = &set.sides[..count];
                runtime.record(set.fork, stream.0)?;
                queue(card, stream.0, &calls[0])?;
                let queued = calls[1..].iter().enumerate().try_for_each(|(index, call)| {
                    let side = sides[index % count];
                    if index < count {
                        runtime.queue_wait(side.stream, set.fork, 0)?;
                    }
                    queue(card, side.stream, call)
                });
                // Also after a failure, or memory would be freed under the kernels that did start.
                for side in sides {
                    runtime.record(side.join, side.stream)?;
                    runtime.queue_wait(stream.0, side.join, 0)?;
                }
                queued
            })
        }
    }

    /// # Safety
    /// As for [`Driver::time`](crate::Driver::time).
    pub unsafe fn time(&self, card: &Entered, stream: Stream, call: &KernelCall) -> Status<f64> {
        // SAFETY: the caller vouches for the stream and the call, and a set's handles are never destroyed.
        self.with_streams(card, 0, |set| unsafe {
            card.runtime.record(set.timer_start, stream.0)?;
            queue(card, stream.0, call)?;
            card.runtime.record(set.timer_end, stream.0)?;
            card.runtime.wait_for_stream(stream.0)?;
            let milliseconds = output(|time| card.runtime.elapsed(time, set.timer_start, set.timer_end))?;
            Ok(1e3 * f64::from(milliseconds))
        })
    }

    /// Lends `work` a set that no other thread is using, with at least `sides` side streams.
    fn with_streams<T>(&self, card: &Entered, sides: usize, work: impl FnOnce(&StreamSet) -> Status<T>) -> Status<T> {
        // SAFETY: the answer's place is writable.
        let event = |flags| output(|event| unsafe { card.runtime.create_event(event, flags) });
        // SAFETY: the answer's place is writable.
        let stream = || output(|stream| unsafe { card.runtime.create_stream(stream, STREAM_NON_BLOCKING) });
        let idle = || self.idle.lock().unwrap_or_else(PoisonError::into_inner);
        let reused = idle().pop();
        let mut set = match reused {
            Some(set) => set,
            None => StreamSet {
                fork: event(EVENT_WITHOUT_TIMING)?,
                sides: Vec::new(),
                timer_start: event(0)?,
                timer_end: event(0)?,
            },
        };
        let grown = (set.sides.len()..sides).try_for_each(|_| {
            set.sides.push(SideStream { stream: stream()?, join: event(EVENT_WITHOUT_TIMING)? });
            Ok(())
        });
        let outcome = grown.and_then(|()| work(&set));
        idle().push(set);
        outcome
    }
}

/// # Safety
/// As for [`Launcher::launch`].
unsafe fn queue(card: &Entered, stream: Handle, call: &KernelCall) -> Status {
    // A kernel without scalars has no such parameter, and the driver does not look at the last entry.
    let mut parameters: Vec<_> = call.pointers.iter().map(std::ptr::from_ref).chain([call.scalars.as_ptr()]).collect();
    let (blocks, threads, shared) = (call.blocks as u32, call.threads as u32, call.shared_bytes as u32);
    let (parameters, extra) = (parameters.as_mut_ptr(), std::ptr::null_mut());
    // SAFETY: the caller vouches for the call, and the driver copies the parameters before it returns.
    unsafe { card.runtime.launch(call.function.0, blocks, 1, 1, threads, 1, 1, shared, stream, parameters, extra) }
}
