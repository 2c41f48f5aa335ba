//! The ranks that work together, and the small things that they tell each other.

use crate::{Error, Result};
use bytemuck::Pod;
use mpi::collective::SystemOperation;
use mpi::datatype::PartitionMut;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};
use rowfold::Device;
use std::cell::Cell;
use std::fmt;
use std::mem::replace;
use std::num::NonZero;
use std::rc::Rc;

/// MPI counts a message's bytes in a C `int`.
const LONGEST_MESSAGE: NonZero<usize> = NonZero::new(1 << 30).unwrap();

/// The ranks of a communicator, each with a device for its work. Clones are the same team.
///
/// It talks on a duplicate of the communicator, so its messages never meet yours. Only the thread that made it calls
/// MPI, which makes [`Threading::Funneled`](mpi::Threading::Funneled) enough. Drop it, with its matrices and plans,
/// before MPI is finalised.
#[derive(Clone)]
pub struct Team(Rc<Members>);

struct Members {
    communicator: SimpleCommunicator,
    device: Device,
    host: Device,
    message_bytes: usize,
    sent_bytes: Cell<u64>,
}

impl Team {
    /// A team in which this rank computes on `device`. Collective.
    pub fn new(communicator: &impl Communicator, device: &Device) -> Self {
        Self::with_message_limit(communicator, device, LONGEST_MESSAGE)
    }

    /// Like [`Self::new`], with arrays sent in messages of at most `bytes`, or of another rank's lower limit.
    /// None is ever longer than 1 GiB.
    pub fn with_message_limit(communicator: &impl Communicator, device: &Device, bytes: NonZero<usize>) -> Self {
        let communicator = communicator.duplicate();
        let mut message_bytes = 0;
        communicator.all_reduce_into(&bytes.min(LONGEST_MESSAGE).get(), &mut message_bytes, SystemOperation::min());
        // Ranks with cards share their machine's cores, and have little to do on them.
        let host = if device.is_cpu() { device.clone() } else { Device::cpu_with_threads(1).expect("1 is allowed") };
        Self(Rc::new(Members { communicator, device: device.clone(), host, message_bytes, sent_bytes: Cell::new(0) }))
    }

    /// This rank's number.
    pub fn rank(&self) -> usize {
        self.0.communicator.rank() as usize
    }

    /// The number of ranks.
    pub fn size(&self) -> usize {
        self.0.communicator.size() as usize
    }

    /// Where this rank computes.
    pub fn device(&self) -> &Device {
        &self.0.device
    }

    /// The bytes of arrays and text that this rank has sent to others so far.
    pub fn sent_bytes(&self) -> u64 {
        self.0.sent_bytes.get()
    }

    /// Gives every rank the error of the first that has one, and otherwise each its own value. Collective.
    ///
    /// Pass it the outcome of any step of yours that may fail on some ranks only.
    pub fn agree<V>(&self, outcome: Result<V, impl Into<Error>>) -> Result<V> {
        let outcome = outcome.map_err(Into::into);
        let first = self.least(if outcome.is_ok() { self.size() } else { self.rank() });
        if first == self.size() {
            return outcome;
        }
        let culprit = (self.total(outcome.is_ok().into()) > 0).then_some(first);
        let own = outcome.err().map_or_else(Vec::new, |error| error.to_bytes());
        Err(Error::from_bytes(&self.broadcast(first, own), culprit))
    }

    pub(crate) fn communicator(&self) -> &SimpleCommunicator {
        &self.0.communicator
    }

    pub(crate) fn host(&self) -> &Device {
        &self.0.host
    }

    pub(crate) fn message_bytes(&self) -> usize {
        self.0.message_bytes
    }

    pub(crate) fn note_sent(&self, bytes: usize) {
        self.0.sent_bytes.update(|sent| sent + bytes as u64);
    }

    pub(crate) fn is_same(&self, other: &Self) -> bool {
        Rc::ptr_eq(&self.0, &other.0)
    }

    pub(crate) fn least(&self, value: usize) -> usize {
        let mut least = 0;
        self.communicator().all_reduce_into(&value, &mut least, SystemOperation::min());
        least
    }

    pub(crate) fn total(&self, value: usize) -> usize {
        self.totals(&[value])[0]
    }

    /// The sum over all ranks of each element.
    pub(crate) fn totals(&self, values: &[usize]) -> Vec<usize> {
        let mut totals = vec![0; values.len()];
        self.communicator().all_reduce_into(values, &mut totals[..], SystemOperation::sum());
        totals
    }

    /// Each rank's value.
    pub(crate) fn all_gather<E: Pod>(&self, value: E) -> Vec<E> {
        let mut all = vec![E::zeroed(); self.size()];
        self.communicator().all_gather_into(bytemuck::bytes_of(&value), bytemuck::cast_slice_mut::<E, u8>(&mut all));
        all
    }

    /// The ranks' short arrays, end to end.
    pub(crate) fn concatenate(&self, own: &[i64]) -> Vec<i64> {
        let counts = self.all_gather(own.len() as i32);
        let starts: Vec<_> = counts.iter().scan(0, |start, count| Some(replace(start, *start + count))).collect();
        let mut all = vec![0; counts.iter().sum::<i32>() as usize];
        self.communicator().all_gather_varcount_into(own, &mut PartitionMut::new(&mut all[..], counts, starts));
        all
    }

    /// Tells each rank its number in `counts`, and returns what each told this one.
    pub(crate) fn swap_counts(&self, counts: &[usize]) -> Vec<usize> {
        let mut theirs = vec![0; self.size()];
        self.communicator().all_to_all_into(counts, &mut theirs[..]);
        theirs
    }

    /// Gives every rank the short array that the rank `from` passes. Collective.
    pub fn broadcast(&self, from: usize, mut bytes: Vec<u8>) -> Vec<u8> {
        let (root, mut len) = (self.communicator().process_at_rank(from as i32), bytes.len());
        root.broadcast_into(&mut len);
        bytes.resize(len, 0);
        bytes.chunks_mut(LONGEST_MESSAGE.get()).for_each(|chunk| root.broadcast_into(chunk));
        bytes
    }
}

impl fmt::Debug for Team {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "rank {} of {} on {}", self.rank(), self.size(), self.device())
    }
}
