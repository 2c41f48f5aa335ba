//! Arrays of any size between ranks, and work done while they travel.

use crate::array::Array;
use crate::{Error, ErrorKind, Result, Team};
use bytemuck::Pod;
use mpi::request::{LocalScope, Request};
use mpi::traits::{Communicator, Destination, Source};
use std::thread;
use std::time::Duration;

/// How long the messages are left alone while work runs. Each look takes a few microseconds from that work.
const POLL_INTERVAL: Duration = Duration::from_micros(100);

/// What one rank sends and receives in an exchange. Between two ranks, both list the same sizes in the same order.
#[derive(Default)]
pub struct Messages<'a> {
    sends: Vec<(usize, &'a [u8])>,
    receives: Vec<(usize, &'a mut [u8])>,
}

type Pending<'a, 's> = Vec<Request<'a, [u8], &'s LocalScope<'a>>>;

impl<'a> Messages<'a> {
    pub fn send<E: Pod>(&mut self, rank: usize, array: &'a [E]) {
        self.sends.push((rank, bytemuck::cast_slice(array)));
    }

    pub fn receive<E: Pod>(&mut self, rank: usize, room: &'a mut [E]) {
        self.receives.push((rank, bytemuck::cast_slice_mut(room)));
    }

    /// Sends each rank in turn its count of the array's elements.
    pub fn send_each<E: Pod>(&mut self, counts: &[usize], mut array: &'a [E]) {
        for (rank, &count) in counts.iter().enumerate() {
            self.send(rank, array.split_off(..count).expect("the counts are those of the array"));
        }
    }

    /// Receives from each rank in turn its count of the room's elements.
    pub fn receive_each<E: Pod>(&mut self, counts: &[usize], mut room: &'a mut [E]) {
        for (rank, &count) in counts.iter().enumerate() {
            self.receive(rank, room.split_off_mut(..count).expect("the room was sized by the counts"));
        }
    }

    pub fn exchange(self, team: &Team) {
        self.post(team, |_| ());
    }

    /// Exchanges the messages while `work` runs. They have all arrived when this returns, even if the work failed.
    ///
    /// MPI moves a long message only during its own calls, so the work gets a thread and this one keeps calling.
    pub fn exchange_during<R: Send>(self, team: &Team, work: impl FnOnce() -> Result<R> + Send) -> Result<R> {
        self.post(team, |pending| {
            if advance(pending) {
                return work();
            }
            thread::scope(|scope| {
                let waiter = thread::current();
                let worker = thread::Builder::new().spawn_scoped(scope, move || (work(), waiter.unpark()).0);
                let worker = worker.map_err(|error| {
                    Error::new(ErrorKind::OutOfMemory, format_args!("a thread could not be started: {error}"))
                })?;
                while !advance(pending) && !worker.is_finished() {
                    thread::park_timeout(POLL_INTERVAL);
                }
                worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
            })
        })
    }

    /// Starts all messages, calls `meanwhile`, and waits for those that it leaves.
    fn post<R>(self, team: &Team, meanwhile: impl for<'b, 's> FnOnce(&mut Pending<'b, 's>) -> R) -> R {
        let (peer, limit) = (|rank| team.communicator().process_at_rank(rank as i32), team.message_bytes());
        mpi::request::scope(|scope| {
            let mut pending = Vec::new();
            for (rank, room) in self.receives {
                pending.extend(room.chunks_mut(limit).map(|chunk| peer(rank).immediate_receive_into(scope, chunk)));
            }
            for (rank, bytes) in self.sends {
                team.note_sent(if rank == team.rank() { 0 } else { bytes.len() });
                pending.extend(bytes.chunks(limit).map(|chunk| peer(rank).immediate_send(scope, chunk)));
            }
            let outcome = meanwhile(&mut pending);
            pending.into_iter().for_each(Request::wait_without_status);
            outcome
        })
    }
}

/// Lets MPI move the messages, and says whether all are done.
fn advance(pending: &mut Pending) -> bool {
    while let Some(request) = pending.pop() {
        if let Err(request) = request.test() {
            pending.push(request);
            return false;
        }
    }
    true
}

impl Team {
    /// Sends each rank in turn its count of the array's elements. Returns the counts and elements that came.
    /// Collective.
    pub(crate) fn swap<E: Pod>(&self, counts: &[usize], array: &[E]) -> Result<(Vec<usize>, Array<E>)> {
        let incoming = self.swap_counts(counts);
        let mut received = self.agree(Array::zeroed(incoming.iter().sum()))?;
        let mut messages = Messages::default();
        messages.send_each(counts, array);
        messages.receive_each(&incoming, &mut received);
        messages.exchange(self);
        Ok((incoming, received))
    }

    /// Sends a short text to another rank, which calls [`Self::receive_text`].
    pub(crate) fn send_text(&self, rank: usize, text: &[u8]) {
        let (len, mut messages) = ([text.len()], Messages::default());
        messages.send(rank, &len);
        messages.send(rank, text);
        messages.exchange(self);
    }

    pub(crate) fn receive_text(&self, rank: usize) -> Vec<u8> {
        fn receive<E: Pod>(team: &Team, rank: usize, len: usize) -> Vec<E> {
            let (mut room, mut messages) = (vec![E::zeroed(); len], Messages::default());
            messages.receive(rank, &mut room);
            messages.exchange(team);
            room
        }
        receive(self, rank, receive(self, rank, 1)[0])
    }
}
