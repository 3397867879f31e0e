//! Serves one page over HTTP. A client is bounded in size and in time, and so is the number of clients.

use std::io::{self, Read, Write};
use std::net::{TcpListener, TcpStream};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use crate::signals;

const MOST_CLIENTS: usize = 64;
const LONGEST_REQUEST: usize = 16 << 10;
const PATIENCE: Duration = Duration::from_secs(10);

pub fn start(listener: TcpListener, page: Arc<Mutex<String>>) {
    signals::spawn_deaf(move || {
        let clients = Arc::new(());
        loop {
            match listener.accept() {
                Ok((client, _)) if Arc::strong_count(&clients) <= MOST_CLIENTS => {
                    let (page, counted) = (page.clone(), clients.clone());
                    let _ = thread::Builder::new().spawn(move || drop((serve(client, &page), counted)));
                }
                Ok(_) => {}
                // Descriptors may be short.
                Err(_) => thread::sleep(Duration::from_millis(100)),
            }
        }
    });
}

fn serve(mut client: TcpStream, page: &Mutex<String>) -> io::Result<()> {
    let deadline = Instant::now() + PATIENCE;
    // No time left is an invalid timeout, which ends the exchange too.
    let left = || Some(deadline.saturating_duration_since(Instant::now()));
    let (mut bytes, mut length) = (vec![0; LONGEST_REQUEST], 0);
    let (status, has_body) = loop {
        client.set_read_timeout(left())?;
        let count = client.read(&mut bytes[length..])?;
        length += count;
        let mut headers = [httparse::EMPTY_HEADER; 100];
        let mut request = httparse::Request::new(&mut headers);
        let status = match request.parse(&bytes[..length]) {
            Ok(httparse::Status::Partial) if count > 0 && length < LONGEST_REQUEST => continue,
            Ok(httparse::Status::Partial) | Err(_) => "400 Bad Request",
            _ if !matches!(request.method, Some("GET" | "HEAD")) => "405 Method Not Allowed",
            _ if request.path.and_then(|path| path.split('?').next()) == Some("/metrics") => "200 OK",
            _ => "404 Not Found",
        };
        break (status, request.method != Some("HEAD"));
    };
    let body = match status {
        "200 OK" => page.lock().expect("a panic aborts").clone(),
        _ => "GET /metrics\n".into(),
    };
    let reply = format!(
        "HTTP/1.1 {status}\r\nContent-Type: {}; charset=utf-8\r\nContent-Length: {}\r\nAllow: GET, HEAD\r\n\
         Connection: close\r\n\r\n{}",
        prometheus::TEXT_FORMAT,
        body.len(),
        if has_body { &body } else { "" },
    );
    let mut rest = reply.as_bytes();
    while !rest.is_empty() {
        client.set_write_timeout(left())?;
        rest = &rest[client.write(rest)?..];
    }
    Ok(())
}
