//! One notifier: which messages wait in its queue, and what each kind of receiver is sent.

mod commit;
mod queue;
mod receiver;
mod requests;
#[cfg(test)]
mod tests;
mod text;

pub use self::{
    queue::{Delivered, NotifierFacts, next, next_to_send},
    receiver::{DeliveryError, ReceiverKeys, read_answer},
    requests::{ReceiverRequest, request, trial},
};
