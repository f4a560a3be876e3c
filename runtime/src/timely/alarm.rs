//! Telling all of a dataflow's workers that the job has failed on one. A worker that panicked alone
//! would leave the others waiting for it.

use ::timely::dataflow::StreamVec;
use ::timely::dataflow::channels::pact::Pipeline;
use ::timely::dataflow::operators::generic::builder_rc::OperatorBuilder;
use ::timely::dataflow::operators::vec::Broadcast;
use ::timely::dataflow::operators::{ConnectLoop, Feedback};

use crate::JobError;

/// For how many rounds the dataflow runs on after the last results of a job that dropped late
/// records. An operator cannot see those after it, but every worker takes a step in each round, and
/// a step moves results on by an operator.
const LAST_ROUNDS: i64 = 256;

/// An error's message, and whether the job has delivered all its results nonetheless.
pub(super) type Notice = (String, bool);

pub(super) fn notice(error: &JobError) -> Notice {
    (error.to_string(), matches!(error, JobError::Late(_)))
}

/// Makes every worker panic with a notice that any of them sends. `notices` must end when all the
/// workers' jobs have.
pub(super) fn panic_on(notices: StreamVec<'_, i64, Notice>) {
    let scope = notices.scope();
    let notices = notices.broadcast();
    // A loop that carries no records. Its time is the round that the slowest worker is in, plus one.
    let (next_round, rounds) = scope.feedback::<Vec<()>>(1);
    let mut builder = OperatorBuilder::new("CatchmentFailure".to_owned(), scope);
    let mut notices = builder.new_input(notices, Pipeline);
    drop(builder.new_input(rounds, Pipeline));
    let (_, this_round) = builder.new_output_connection::<Vec<()>, _>([]);
    this_round.connect_loop(next_round);

    builder.build(move |mut capabilities| {
        let mut round = capabilities.pop();
        let mut loss = None;
        move |frontiers| {
            notices.for_each(|_, notices| {
                for (message, has_delivered) in notices.drain(..) {
                    assert!(has_delivered, "{message}");
                    loss.get_or_insert(message);
                }
            });
            if !frontiers[0].is_empty() {
                return;
            }
            let Some((message, held)) = loss.as_ref().zip(round.as_mut()) else {
                round = None;
                return;
            };
            let now = *held.time();
            let have_all_arrived = !frontiers[1].less_equal(&now);
            if have_all_arrived {
                assert!(now < i64::MIN + LAST_ROUNDS, "{message}");
                held.downgrade(&(now + 1));
            }
        }
    });
}
