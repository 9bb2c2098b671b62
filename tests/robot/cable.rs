//! A TCP link on loopback that a test can pull out, or leave open and mute.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Condition {
    Sound,
    /// Connections are closed, and new ones too.
    Closed,
    /// Bytes wait, as they do behind a lost radio link.
    Mute,
}

pub struct Cable {
    pub endpoint: String,
    condition: Arc<Mutex<Condition>>,
    sockets: Arc<Mutex<Vec<TcpStream>>>,
}

impl Cable {
    pub fn to(endpoint: &str) -> Self {
        let (listener, far) = (TcpListener::bind("127.0.0.1:0").unwrap(), endpoint[4..].to_owned());
        let endpoint = format!("tcp/{}", listener.local_addr().unwrap());
        let cable = Self {
            endpoint,
            condition: Arc::new(Condition::Sound.into()),
            sockets: Arc::default(),
        };
        let (condition, sockets) = (cable.condition.clone(), cable.sockets.clone());
        std::thread::spawn(move || {
            for near in listener.incoming().flatten() {
                if *condition.lock() == Condition::Closed {
                    continue;
                }
                let far = TcpStream::connect(&far).unwrap();
                for (from, to) in [(&near, &far), (&far, &near)] {
                    to.set_nodelay(true).unwrap();
                    sockets.lock().push(from.try_clone().unwrap());
                    let (from, to) = (from.try_clone().unwrap(), to.try_clone().unwrap());
                    let condition = condition.clone();
                    std::thread::spawn(move || carry(from, to, &condition));
                }
            }
        });
        cable
    }

    pub fn set(&self, condition: Condition) {
        *self.condition.lock() = condition;
        if condition == Condition::Closed {
            self.sockets.lock().drain(..).for_each(|socket| drop(socket.shutdown(Shutdown::Both)));
        }
    }
}

fn carry(mut from: TcpStream, mut to: TcpStream, condition: &Mutex<Condition>) {
    let mut bytes = [0; 1 << 14];
    while let Ok(count @ 1..) = from.read(&mut bytes) {
        while *condition.lock() == Condition::Mute {
            std::thread::sleep(Duration::from_millis(10));
        }
        if to.write_all(&bytes[..count]).is_err() {
            break;
        }
    }
    let _ = to.shutdown(Shutdown::Both);
}
