//! What is done to A·B on its way to C: [`addend`] adds β·D, [`mask`] rules out places, and [`select`] applies a
//! threshold or top-k.

pub mod addend;
pub mod mask;
pub mod select;
