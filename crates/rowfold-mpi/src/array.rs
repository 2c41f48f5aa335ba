//! Arrays on the host whose allocation may fail.

use crate::{Error, Result};
use bytemuck::Pod;
use rowfold::Device;
use rowfold::raw::Buffer;
use std::marker::PhantomData;
use std::mem::MaybeUninit;
use std::ops::{Deref, DerefMut};

/// A vector of fixed capacity. Its memory is the CPU back end's, which asks for huge pages and reuses large blocks.
#[derive(Debug)]
pub struct Array<E> {
    buffer: Buffer,
    len: usize,
    elements: PhantomData<E>,
}

impl<E: Pod> Array<E> {
    pub fn with_capacity(capacity: usize) -> Result<Self> {
        let bytes = capacity.checked_mul(size_of::<E>()).ok_or_else(|| Error::out_of_memory::<E>(capacity))?;
        Ok(Self { buffer: Device::cpu().backend().allocate(bytes)?, len: 0, elements: PhantomData })
    }

    pub fn collect(elements: impl ExactSizeIterator<Item = E>) -> Result<Self> {
        let mut array = Self::with_capacity(elements.len())?;
        array.extend(elements);
        Ok(array)
    }

    pub fn zeroed(len: usize) -> Result<Self> {
        Self::collect(std::iter::repeat_n(E::zeroed(), len))
    }

    pub fn push(&mut self, element: E) {
        self.spare()[0].write(element);
        self.len += 1;
    }

    pub fn extend(&mut self, elements: impl ExactSizeIterator<Item = E>) {
        let room = &mut self.spare()[..elements.len()];
        let written = room.iter_mut().zip(elements).map(|(place, element)| *place = MaybeUninit::new(element)).count();
        self.len += written;
    }

    pub fn clear(&mut self) {
        self.len = 0;
    }

    /// The room after the elements.
    pub fn spare(&mut self) -> &mut [MaybeUninit<E>] {
        let capacity = self.buffer.bytes() / size_of::<E>();
        // SAFETY: the buffer is aligned for any element, holds `capacity` of them, and is borrowed exclusively.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.buffer.address().pointer::<E>().add(self.len).cast(),
                capacity - self.len,
            )
        }
    }

    /// Takes the whole capacity as the elements.
    ///
    /// # Safety
    /// All of [`Self::spare`] has been written.
    pub unsafe fn assume_full(&mut self) {
        self.len += self.spare().len();
    }
}

impl<E> Deref for Array<E> {
    type Target = [E];

    fn deref(&self) -> &[E] {
        // SAFETY: the first `len` elements have been written.
        unsafe { self.buffer.address().slice(self.len) }
    }
}

impl<E> DerefMut for Array<E> {
    fn deref_mut(&mut self) -> &mut [E] {
        // SAFETY: the first `len` elements have been written, and the buffer is borrowed exclusively.
        unsafe { std::slice::from_raw_parts_mut(self.buffer.address().pointer(), self.len) }
    }
}
