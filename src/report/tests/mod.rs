mod markup;
mod secrets;
