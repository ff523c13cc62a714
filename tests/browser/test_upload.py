from playwright.sync_api import expect

from tests.support.chats import bike_chat, jsonl

DROP = """text => {
  const dataTransfer = new DataTransfer();
  dataTransfer.items.add(new File([text], "chats.jsonl"));
  document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true, cancelable: true }));
}"""


def test_a_newcomer_drops_a_file_and_reads_its_chain(page):
    page.goto("/p/default/runs")
    page.get_by_label("Drop files here").set_input_files({"name": "a.zip", "mimeType": "", "buffer": b"PK\x03\x04"})
    expect(page.get_by_text("The file looks like a ZIP archive")).to_be_visible()
    page.evaluate(DROP, jsonl(bike_chat("385.00")).decode())
    expect(page.get_by_text("Stored 2 traces in 1 conversation.")).to_be_visible()
    expect(page.get_by_text("All are analysed.")).to_be_visible()
    page.get_by_role("link", name="Read the first chain").click()
    expect(page.get_by_role("region", name="Chain").get_by_role("heading").first).to_contain_text("385.00")


def test_more_files_than_the_server_takes_are_refused_before_they_are_sent(page):
    page.goto("/p/default/sources")
    files = [{"name": f"{number}.json", "mimeType": "", "buffer": b"{}"} for number in range(101)]
    page.get_by_label("Drop files here").set_input_files(files)
    expect(page.get_by_text("That is more than 100 files.")).to_be_visible()
