//! What an operator does besides, if its state is in checkpoints.

use catchment_core::BoxError;
use catchment_core::plumbing::{Gauges, LateRecord};

use super::Seat;
use super::typed_operator::{AnyOperator, Status};
use crate::checkpoint::Part;

pub(crate) struct Saving {
    seat: Seat,
    /// The records that were dropped as late before the checkpoint that it was restored from.
    late: u64,
    first_late: Option<LateRecord>,
}

impl Saving {
    /// It goes on counting the late records of the `saved` parts.
    pub(crate) fn new(seat: Seat, saved: &[Part]) -> Self {
        let first = saved.iter().find_map(|part| part.first_late);
        Self {
            seat,
            late: saved.iter().map(|part| part.records).sum(),
            first_late: first.map(|(timestamp, watermark)| LateRecord { timestamp, watermark }),
        }
    }

    pub(super) fn add_earlier_losses(&self, gauges: &mut Gauges) {
        gauges.late += self.late;
        gauges.first_late = self.first_late.or(gauges.first_late);
    }

    fn part(&self, Status { mut gauges, marks, .. }: Status) -> Part {
        self.add_earlier_losses(&mut gauges);
        let first_late = gauges.first_late.map(|first| (first.timestamp, first.watermark));
        Part { records: gauges.late, first_late, ..Part::at(marks) }
    }

    pub(super) fn save(
        &self,
        operator: &mut dyn AnyOperator,
        status: Status,
    ) -> Result<(), BoxError> {
        let mut part = self.part(status);
        let (operator, access) = operator.state().expect("an operator with a uid is persisted");
        (access.save)(operator, &mut part)?;
        self.seat.put(part);
        Ok(())
    }

    pub(super) fn finish(&self, status: Status) {
        self.seat.put(Part { finished: true, ..self.part(status) });
    }
}
