/* A program whose main() is in a library. */
