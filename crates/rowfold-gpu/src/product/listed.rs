//! Finished lists on the card, with what the host knows of them.

use super::kernels::lists::{CLASSES, List, Summary};
use crate::jit::Ptr;
use rowfold_core::raw::Address;
use std::ops::Range;

/// The most lists that one launch takes.
const PARTS: usize = 3;

/// The lists of all classes.
#[derive(Clone, Copy, Default)]
pub struct Listed {
    pub items: Address,
    /// The places from one list to the next.
    pub stride: usize,
    pub summaries: [Summary; CLASSES],
}

/// The items of one launch.
#[derive(Clone, Copy)]
pub struct Joined {
    /// The largest of their classes, whose blocks they all get.
    pub class: usize,
    pub list: List,
    pub summary: Summary,
}

impl Listed {
    /// One class's list.
    pub fn list(&self, class: usize) -> List {
        self.join(&[class]).list
    }

    /// The launches for some classes, largest first. A launch costs as much as a short list's work, so a list joins
    /// that of a larger class while they have no more than the `most` items for that class.
    pub fn launches(&self, classes: Range<usize>, most: impl Fn(usize) -> usize) -> Vec<Joined> {
        let mut groups: Vec<Vec<usize>> = Vec::new();
        for class in classes.rev().filter(|&class| self.summaries[class].len > 0) {
            let fits = |group: &&mut Vec<usize>| {
                let len: usize = group.iter().chain([&class]).map(|&class| self.summaries[class].len).sum();
                group.len() < PARTS && len <= most(group[0])
            };
            match groups.last_mut().filter(fits) {
                Some(group) => group.push(class),
                None => groups.push(vec![class]),
            }
        }
        groups.iter().map(|group| self.join(group)).collect()
    }

    fn join(&self, classes: &[usize]) -> Joined {
        let (mut summary, mut parts) = (Summary::default(), [(usize::MAX, 0); PARTS]);
        for (part, &class) in parts.iter_mut().zip(classes) {
            *part = (summary.len, (class * self.stride).wrapping_sub(summary.len));
            summary = summary.with(self.summaries[class]);
        }
        let [(_, first_shift), (second, second_shift), (third, third_shift)] = parts;
        let list = List {
            items: Ptr::new(self.items),
            len: summary.len,
            first_shift,
            second,
            second_shift,
            third,
            third_shift,
        };
        Joined { class: classes[0], list, summary }
    }
}
