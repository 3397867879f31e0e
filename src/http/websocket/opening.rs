//! Turning a server's connection from HTTP to WebSocket.

use super::{OnMessage, Session};
use crate::http::connection::{Guest, Phase};
use crate::http::wire::status;
use crate::http::wire::websocket::handshake::{self, Refusal};
use crate::http::{Connection, Request};
use crate::mem::{NoMemory, Shared};
use crate::stream::{Side, Trigger, Ways, What};

impl Session {
    /// Answers `request` with 101, or else with an error. Either way the request is the program's no longer.
    pub fn open(
        request: &Shared<Request>,
        on_message: Option<OnMessage>,
        locked: bool,
    ) -> Option<Shared<Self>> {
        let accepted = request.connection_for_reply().ok_or(status::BAD_REQUEST).and_then(|connection| {
            agree(request, &connection)?;
            if locked {
                connection.stream.enable_locking().map_err(|_| status::INTERNAL_ERROR)?;
            }
            Self::new(connection, on_message).map_err(|NoMemory| status::INTERNAL_ERROR)
        });
        match accepted {
            Ok(session) => return session.take_over(request).then_some(session),
            Err(status::UPGRADE_REQUIRED) => {
                match request.output_headers.append(b"Sec-WebSocket-Version", handshake::VERSION) {
                    Ok(()) => request.send_reply(status::UPGRADE_REQUIRED, Some(b"Upgrade Required"), None),
                    Err(NoMemory) => request.send_error(status::INTERNAL_ERROR, None),
                }
            }
            Err(code) => request.send_error(code, None),
        }
        None
    }
}

/// Gives the reply the fields of the handshake, or returns the status with which to refuse.
fn agree(request: &Request, connection: &Connection) -> Result<(), i32> {
    let proof = match handshake::accept(request.method(), request.version(), &request.input_headers) {
        _ if connection.overrun.get() => Err(status::BAD_REQUEST),
        Err(Refusal::Malformed) => Err(status::BAD_REQUEST),
        Err(Refusal::OtherVersion) => Err(status::UPGRADE_REQUIRED),
        Ok(_) if connection.is_last.get() => Err(status::UNAVAILABLE),
        Ok(proof) => Ok(proof),
    }?;
    let fields: [(&[u8], &[u8]); 3] =
        [(b"Upgrade", b"websocket"), (b"Connection", b"Upgrade"), (b"Sec-WebSocket-Accept", &proof)];
    request.output().clear();
    fields.into_iter().try_for_each(|(name, value)| {
        request.output_headers.take(name);
        request.output_headers.append(name, value).map_err(|NoMemory| status::INTERNAL_ERROR)
    })
}

impl Shared<Session> {
    fn take_over(&self, request: &Shared<Request>) -> bool {
        let (connection, stream) = (&self.connection, &self.connection.stream);
        request.start_reply(status::SWITCHING_PROTOCOLS, None);
        let started = connection.phase.get() == Phase::Streaming;
        if started {
            connection.phase.set(Phase::Upgraded);
        }
        request.free();
        if connection.phase.get() != Phase::Upgraded {
            connection.free();
            return false;
        }
        connection.guest.set(Some(Guest::WebSocket(self.clone())));
        stream.set_owner(self, Ways::READ);
        // A quiet session is not a stalled request.
        let timed = stream.set_timeouts(None, stream.timeout(Side::Write).map(|it| *it.as_timeval()));
        if timed.and(stream.enable(Ways::READ)).is_err() {
            stream.trigger_event(What::ERROR, Trigger::DEFER);
        } else if !stream.input().is_empty() {
            stream.trigger(Ways::READ, Trigger::DEFER);
        }
        connection.stop_delaying();
        connection.phase.get() == Phase::Upgraded
    }
}
