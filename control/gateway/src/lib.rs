//! A running gateway: the control thread and its socket.
