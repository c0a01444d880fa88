/** Why something was not done. The words for `code` are under "error." in words/. */
export class Refusal extends Error {
  constructor(code, detail) {
    super(detail ?? code);
    this.code = code;
  }
}
