//! Finds races in a block's shared memory: two threads touch a byte with no barrier between them, and they neither
//! both read it nor both update it atomically. As in CUDA's memory model, a shuffle or a vote is not a barrier.

/// How memory is touched. Mirrors `Access` in prelude.hpp.
#[repr(u32)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
    Atomic,
}

impl Access {
    pub fn verb(self) -> &'static str {
        ["reads", "writes", "updates"][self as usize]
    }
}

/// One access. The default is from before any barrier.
#[derive(Clone, Copy, Default)]
struct Touch {
    time: u64,
    thread: u32,
    line: u32,
}

/// The history of a few bytes. For each kind of [`Access`] it has the latest, and an earlier one that may race with an
/// access by the latest one's thread.
type Cell = [[Touch; 2]; 3];

/// A time that advances at each barrier, and the times of the latest barriers.
struct Clock {
    lanes: u32,
    now: u64,
    block_barrier: u64,
    warp_barriers: [u64; 32],
}

impl Clock {
    fn same_warp(&self, touch: Touch, thread: u32) -> bool {
        (touch.thread ^ thread) < self.lanes
    }

    /// Whether no barrier parts an earlier access from what `thread` does now.
    fn unordered(&self, touch: Touch, thread: u32) -> bool {
        let after_warp_barrier = || touch.time >= self.warp_barriers[(thread / self.lanes) as usize];
        touch.time >= self.block_barrier
            && touch.thread != thread
            && (!self.same_warp(touch, thread) || after_warp_barrier())
    }
}

/// The recent accesses to a block's shared memory.
pub struct Races {
    clock: Clock,
    /// The bytes that a cell stands for: the smallest access so far.
    grain: usize,
    /// The cells up to the highest address that has been touched.
    cells: Vec<Cell>,
}

impl Races {
    pub fn new(lanes: usize) -> Self {
        let clock = Clock { lanes: lanes as u32, now: 1, block_barrier: 1, warp_barriers: [0; 32] };
        Self { clock, grain: 4, cells: Vec::new() }
    }

    /// Notes a block barrier, or the start of another block.
    pub fn block_barrier(&mut self) {
        self.clock.now += 1;
        self.clock.block_barrier = self.clock.now;
    }

    pub fn warp_barrier(&mut self, warp: usize) {
        self.clock.now += 1;
        self.clock.warp_barriers[warp] = self.clock.now;
    }

    /// Notes an aligned access, or describes an earlier one that it races with.
    pub fn touch(&mut self, offset: usize, bytes: usize, access: Access, thread: u32, line: u32) -> Result<(), String> {
        while bytes < self.grain {
            self.cells = self.cells.iter().flat_map(|&cell| [cell; 2]).collect();
            self.grain /= 2;
        }
        let (first, end) = (offset >> self.grain.ilog2(), (offset + bytes) >> self.grain.ilog2());
        self.cells.resize(end.max(self.cells.len()), Cell::default());
        let clock = &self.clock;
        for cell in &mut self.cells[first..end] {
            for earlier in [Access::Read, Access::Write, Access::Atomic] {
                if (earlier != access || access == Access::Write)
                    && let Some(rival) = cell[earlier as usize].iter().find(|&&touch| clock.unordered(touch, thread))
                {
                    return Err(format!("thread {} {} it in line {}", rival.thread, earlier.verb(), rival.line));
                }
            }
            let [latest, other] = &mut cell[access as usize];
            // An access from another warp is kept in preference, since no warp barrier can order it.
            let other_is_foreign = clock.unordered(*other, thread) && !clock.same_warp(*other, thread);
            if clock.unordered(*latest, thread) && !other_is_foreign {
                *other = *latest;
            }
            *latest = Touch { time: clock.now, thread, line };
        }
        Ok(())
    }
}
