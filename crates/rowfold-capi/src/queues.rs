//! A handle's queue on each card. Calls that never wait leave their faults there, for the next one that does.

#![cfg_attr(not(feature = "gpu"), allow(unused, reason = "without the GPU back end, no card can be opened"))]

use crate::cards;
use crate::status::Result;
use rowfold::Device;
use rowfold_driver::CardId;
use std::ffi::c_void;

/// The queue of the last call on each card.
#[derive(Default)]
pub struct Queues(Vec<(CardId, Device)>);

impl Queues {
    /// The queue on this card and stream, which takes over the faults of the card's last one.
    ///
    /// With `waits_in_driver`, it never learns by polling that work is done.
    pub fn on(&mut self, card: CardId, stream: *mut c_void, waits_in_driver: bool) -> Result<Device> {
        let known = self.0.iter().position(|&(known, _)| known == card);
        let (_, queue) = match known {
            Some(position) => &mut self.0[position],
            // SAFETY: by the caller's promise the stream is alive during each call that queues work. The only memory
            // that outlives a call is in a `SavedAnalysis`, which does without the stream.
            None => self.0.push_mut((card, unsafe { cards::open(card)?.on_stream(stream) })),
        };
        #[cfg(feature = "gpu")]
        if let Some(gpu) = queue.as_gpu().filter(|gpu| gpu.stream() != stream) {
            // SAFETY: as above.
            *queue = unsafe { gpu.switched_to(stream) }.into();
        }
        #[cfg(feature = "gpu")]
        if let Some(gpu) = queue.as_gpu().filter(|_| waits_in_driver) {
            return Ok(gpu.without_polling().into());
        }
        Ok(queue.clone())
    }

    /// Reports a fault that no call has reported yet. The streams may have been destroyed.
    pub fn report_faults(&self) -> Result {
        #[cfg(feature = "gpu")]
        for gpu in self.0.iter().filter_map(|(_, queue)| queue.as_gpu()) {
            gpu.report_faults_without_stream()?;
        }
        Ok(())
    }
}
