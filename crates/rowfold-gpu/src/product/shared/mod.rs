//! What several methods or phases of the product use.

pub mod bins;
pub mod bit_field;
pub mod column_range;
pub mod config;
pub mod operands;
pub mod ordered_add;
pub mod ranked_bits;
pub mod row_bins;
pub mod row_range;
pub mod segments;
pub mod work_list;
pub mod workspace;
