//! The product's kernels.
//!
//! A row of C is the union of the rows of B that a row of A names, called its *segments*. [`survey`] gives each row
//! one of four methods, which both counts and fills it:
//!
//! | Method | For | Idea |
//! | --- | --- | --- |
//! | [`merge`] | a few short segments | a thread merges them, with its cursors in registers |
//! | [`copy`] | one long segment | the row is a scaled row of B |
//! | [`resident`] | products that fit in a block's registers | rank their columns a digit at a time |
//! | [`streamed`] | anything | mark a [`bitmap`] of the columns, a window at a time, and rank in that |
//!
//! A column's rank in its row is its place in C, so nothing is sorted. Segments take [`turns`] at adding their
//! products, so every sum is folded in the order of the result contract, with no atomics on values.
//! Where they are many and short, the block [`deal`]s their products to the sums' owners instead.
//! D's columns join the pattern in each method, and [`addend`] adds its values afterwards.
//!
//! Under masks a row is streamed, and the [`sieve`] clears its bitmap's other places; or, if the mask has few, it
//! takes [`dots`].

pub mod addend;
pub mod bitmap;
pub mod bundle;
pub mod copy;
pub mod deal;
pub mod dots;
pub mod finish;
pub mod fold;
pub mod held;
pub mod lists;
pub mod merge;
pub mod operands;
pub mod pack;
pub mod pieces;
pub mod resident;
pub mod runs;
pub mod segments;
pub mod shifts;
pub mod sieve;
pub mod source;
pub mod streamed;
pub mod survey;
pub mod task;
pub mod turns;
pub mod upcoming;
pub mod window;
