id: relaychart_relay_display
label: QT GUI Relay Display
category: '[Relaychart]/Relay'
flags: [python, need_qt_gui]

parameters:
- {id: title, label: Title, dtype: string, default: 'Decision regions'}
- {id: history, label: History (s), dtype: real, default: '30.0'}
- {id: names, label: Names, dtype: raw, default: "['demapper', 'rival']", hide: part}
- {id: gui_hint, label: GUI Hint, dtype: gui_hint, hide: part}

inputs:
- {id: view, domain: message}
- {id: errors, domain: message, optional: true}
- {id: rival, domain: message, optional: true}

asserts:
- ${ 0 < history <= 3600 }

templates:
  imports: import relaychart.displays.live
  make: |-
    <% window = 'self.%s.widget' % id %>\
    relaychart.displays.live.relay_display(title=${title}, history=${history}, names=${names})
    ${gui_hint() % window}

documentation: |-
  Shows received symbols over the demapper's decision regions, which move as it learns, with the error rate and the training loss. It draws only the latest burst, so it holds nothing up.

  Input:
      view: from the Relay Demapper.
      errors: from the Error Counter.
      rival: from a second Error Counter, behind a demapper to compare with.

  Output:
      None.

  Parameters:
      Title: above the regions.
      History: how far back the curves go.
      Names: of the two error rates, for the legend.
      GUI Hint: where to dock, as for the stock Qt sinks.

file_format: 1
