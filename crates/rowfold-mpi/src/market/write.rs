//! Writes a file in rounds, in each of which every rank prints one piece.
//!
//! The pieces go round the ranks whoever owns their entries. Otherwise a rank would have to keep all of its text, or
//! wait with its printing, until the ranks before it had been written.

use super::ROOT;
use crate::exchange::Messages;
use crate::split::{Split, overlap};
use crate::triplets::Batch;
use crate::{Distributed, Result};
use rowfold::Value;
use rowfold::market::split::{Joiner, Pieces, check_integers};
use rowfold::market::{self, OutputFile, check_output_name, is_gzip_name};
use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;

impl<T: Value> Distributed<T> {
    /// Writes the file that [`market::write`] would at rank 0's `path`. It appears only once it is whole. Collective.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<()> {
        let (team, path) = (&self.team, path.as_ref());
        let name = path.display().to_string();
        let failure = |source| market::Error::Io { file: name.clone(), source };
        let create = || check_output_name(path).and_then(|()| OutputFile::create(path));
        let mut file = team.agree((team.rank() == ROOT).then(create).transpose().map_err(failure))?;
        self.write_to(&name, file.as_mut().map_or(&mut io::sink(), |file| file), is_gzip_name(path))?;
        team.agree(file.map_or(Ok(()), OutputFile::finish).map_err(failure))
    }

    /// Writes the bytes that [`market::Writer`] would to a stream, which messages call `name`. Collective.
    ///
    /// Only rank 0's arguments are used, so the others may pass [`io::sink`].
    pub fn write_to(&self, name: &str, stream: &mut (dyn Write + Send), gzip: bool) -> Result<()> {
        self.write_pieces(name, stream, gzip, false)
    }

    /// [`Self::write_to`] as an `integer` file. Values that are not exact integers are refused. Collective.
    pub fn write_integers_to(&self, name: &str, stream: &mut (dyn Write + Send), gzip: bool) -> Result<()> {
        self.team.agree(check_integers(self.local_values()))?;
        self.write_pieces(name, stream, gzip, true)
    }

    fn write_pieces(&self, name: &str, stream: &mut (dyn Write + Send), gzip: bool, are_integers: bool) -> Result<()> {
        let team = &self.team;
        let failure = |source| market::Error::Io { file: name.to_owned(), source };
        let owners = Split::new(team, self.band.values.len())?;
        let gzip = team.broadcast(ROOT, vec![gzip.into()]) == [1];
        let pieces = Pieces::new(self.shape(), owners.total(), gzip).integers(are_integers);
        let mut room = team.agree(Batch::zeroed(pieces.entries(0).len()))?;
        let mut joiner =
            team.agree((team.rank() == ROOT).then(|| pieces.joiner(stream)).transpose().map_err(failure))?;
        for first in (0..pieces.count()).step_by(team.size()) {
            self.deal_pieces(&owners, |rank| pieces.entries(first + rank), &mut room)?;
            let (number, printers) = (first + team.rank(), team.size().min(pieces.count() - first));
            let mut written = Ok(());
            if team.rank() < printers {
                let own = pieces.print(number, room.part(0..pieces.entries(number).len()));
                match &mut joiner {
                    None => team.send_text(ROOT, &own),
                    Some(joiner) => {
                        written = joiner.append(&own);
                        // After a failure the texts are still taken, since their senders wait for that.
                        for text in (ROOT + 1..printers).map(|rank| team.receive_text(rank)) {
                            written = written.and_then(|()| joiner.append(&text));
                        }
                    }
                }
            }
            team.agree(written.map_err(failure))?;
        }
        team.agree(joiner.map_or(Ok(()), Joiner::finish).map_err(failure))
    }

    /// Brings each rank the entries of its `piece`, which follows that of the rank before. Collective.
    fn deal_pieces(&self, owners: &Split, piece: impl Fn(usize) -> Range<usize>, room: &mut Batch<T>) -> Result<()> {
        let (team, mut messages) = (&self.team, Messages::default());
        let own = owners.range(team.rank());
        let in_band = |entries: Range<usize>| {
            let shared = overlap(&entries, &own);
            if shared.is_empty() { 0..0 } else { shared.start - own.start..shared.end - own.start }
        };
        let sent = in_band(piece(0).start..piece(team.size() - 1).end);
        let rows = team.agree(self.rows_of(sent.clone()))?;
        let outgoing: Vec<_> = (0..team.size()).map(|rank| in_band(piece(rank)).len()).collect();
        messages.send_each(&outgoing, &rows);
        messages.send_each(&outgoing, &self.local_columns()[sent.clone()]);
        messages.send_each(&outgoing, &self.local_values()[sent]);
        let incoming: Vec<_> =
            (0..team.size()).map(|rank| overlap(&piece(team.rank()), &owners.range(rank)).len()).collect();
        messages.receive_each(&incoming, &mut room.rows);
        messages.receive_each(&incoming, &mut room.columns);
        messages.receive_each(&incoming, &mut room.values);
        messages.exchange(team);
        Ok(())
    }
}
