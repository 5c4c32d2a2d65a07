mod layouts;
mod markup;
mod secrets;
