//! Spy plots.

use crate::Result;
use rowfold::Index;

/// The pixels along a matrix's longer side.
const LONG_SIDE: usize = 800;
/// The fewest along its shorter side, so that a very tall or wide matrix still shows something.
const SHORT_SIDE: usize = 80;
const MARGIN: usize = 12;

const PAPER: [u8; 3] = [255, 255, 255];
const FRAME: [u8; 3] = [150, 150, 150];
/// The colours of the emptiest and the fullest cell that has entries.
const INKS: [[f64; 3]; 2] = [[120.0, 170.0, 220.0], [8.0, 32.0, 88.0]];

/// How the rows or the columns map to cells, and those to pixels.
struct Axis {
    length: usize,
    cells: usize,
    /// Pixels for each cell.
    zoom: usize,
}

impl Axis {
    fn new(length: usize, longest: usize) -> Self {
        let (length, longest) = (length.max(1), longest.max(1));
        let pixels = if longest <= LONG_SIDE {
            LONG_SIDE / longest * length
        } else {
            (LONG_SIDE as f64 * length as f64 / longest as f64) as usize
        };
        let cells = length.min(pixels.max(SHORT_SIDE));
        Self { length, cells, zoom: pixels.max(SHORT_SIDE) / cells }
    }

    fn cell(&self, index: usize) -> usize {
        (((index as f64 + 0.5) * (self.cells as f64 / self.length as f64)) as usize).min(self.cells - 1)
    }

    fn pixels(&self) -> usize {
        self.cells * self.zoom
    }
}

/// A PNG of where the entries are. Where a pixel covers several places, more entries make it darker.
pub fn spy<O: Index, I: Index>((rows, cols): (usize, usize), offsets: &[O], columns: &[I]) -> Result<Vec<u8>> {
    let (down, across) = (Axis::new(rows, rows.max(cols)), Axis::new(cols, rows.max(cols)));
    let mut counts = vec![0u64; down.cells * across.cells];
    for (row, ends) in offsets.windows(2).enumerate() {
        let line = &mut counts[down.cell(row) * across.cells..];
        for column in &columns[ends[0].to_usize()..ends[1].to_usize()] {
            line[across.cell(column.to_usize())] += 1;
        }
    }
    draw(&counts, &down, &across)
}

fn draw(counts: &[u64], down: &Axis, across: &Axis) -> Result<Vec<u8>> {
    let fullest = counts.iter().copied().max().unwrap_or(0);
    let colour = |count: u64| {
        let depth = if fullest > 1 { (count as f64).ln() / (fullest as f64).ln() } else { 1.0 };
        let ink = |channel: usize| (INKS[0][channel] + depth * (INKS[1][channel] - INKS[0][channel])) as u8;
        if count == 0 { PAPER } else { [0, 1, 2].map(ink) }
    };
    let (width, height) = (across.pixels() + 2 * MARGIN, down.pixels() + 2 * MARGIN);
    let within = |margin: usize, x, y| (margin..width - margin).contains(&x) && (margin..height - margin).contains(&y);
    let pixel = |at: usize| match (at % width, at / width) {
        (x, y) if within(MARGIN, x, y) => {
            colour(counts[(y - MARGIN) / down.zoom * across.cells + (x - MARGIN) / across.zoom])
        }
        (x, y) if within(MARGIN - 3, x, y) && !within(MARGIN - 2, x, y) => FRAME,
        _ => PAPER,
    };
    let mut file = Vec::new();
    let mut encoder = png::Encoder::new(&mut file, width as u32, height as u32);
    encoder.set_color(png::ColorType::Rgb);
    let mut image = encoder.write_header()?;
    image.write_image_data(&(0..width * height).flat_map(pixel).collect::<Vec<_>>())?;
    image.finish()?;
    Ok(file)
}
